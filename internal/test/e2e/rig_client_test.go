package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"exhibit/internal/audit"
	"exhibit/internal/ledger/check"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

// Every event carries these. They must appear in no response, package, log or metric.
const (
	canarySecret  = "hunter2-canary"
	canaryAddress = "192.0.2.77"
	canaryAgent   = "canary-agent/1.0"
)

// everyEvent is a query that each event of body matches.
const everyEvent = "action:file.read"

// body returns the events as JSON lines.
func body(events []event) []byte {
	var b bytes.Buffer
	for _, e := range events {
		_ = json.NewEncoder(&b).Encode(audit.Submission{ // it is all text
			Time: e.time.UTC(), ID: e.id, Actor: "auditor@example.com", Action: "file.read", Reason: "password=" + canarySecret,
			SourceIP: canaryAddress, UserAgent: canaryAgent, Details: json.RawMessage(`{"size":12345678901234567890}`),
		})
	}
	return b.Bytes()
}

func (r *rig) trySend(tenant string, events []event) error {
	_, err := r.Submit(tenant, body(events))
	if err == nil {
		r.acknowledged(tenant, events)
	}
	return err
}

// send stores n events, a second apart, from each of the instants on.
func (r *rig) send(n int, instants ...audit.Micros) []event {
	r.t.Helper()
	events := r.newEvents(tenant, n, instants...)
	test.Must(r.t, r.trySend(tenant, events))
	return events
}

func requestFor(span audit.Range) wire.ExportRequest {
	return wire.ExportRequest{From: span.From.String(), To: span.To.String(), Reason: "Access review"}
}

func (r *rig) tryRequest(tenant string, request wire.ExportRequest, key string) (wire.Export, error) {
	before := r.clock()
	x, err := r.Service.RequestExport(r.t.Context(), r.Operator, tenant, request, key)
	if err == nil {
		r.accepted(x, before)
	}
	return x, err
}

func (r *rig) request(request wire.ExportRequest) wire.Export {
	r.t.Helper()
	x, err := r.tryRequest(tenant, request, "")
	test.Must(r.t, err)
	return x
}

func (r *rig) current(x wire.Export) wire.Export {
	r.t.Helper()
	x, err := r.Service.Export(r.t.Context(), r.Operator, x.Tenant, x.ID)
	test.Must(r.t, err)
	return x
}

// ready waits for the export, which must succeed.
func (r *rig) ready(x wire.Export) wire.Export {
	r.t.Helper()
	if x = r.Await(x.Tenant, x.ID); x.Status != audit.ExportReady {
		r.t.Fatalf("the export is %s: %s: %s", x.Status, x.ErrorCode, x.ErrorMessage)
	}
	return x
}

// failed waits for the export, which must fail with the code.
func (r *rig) failed(x wire.Export, code string) wire.Export {
	r.t.Helper()
	if x = r.Await(x.Tenant, x.ID); x.Status != audit.ExportFailed || x.ErrorCode != code {
		r.t.Fatalf("the export is %s with code %q (%s), want failed with %s", x.Status, x.ErrorCode, x.ErrorMessage, code)
	}
	return x
}

func (r *rig) export(span audit.Range) wire.Export {
	r.t.Helper()
	return r.ready(r.request(requestFor(span)))
}

func (r *rig) tryDownload(x wire.Export) (path string, err error) {
	d, err := r.Service.Download(r.t.Context(), r.Operator, x.Tenant, x.ID, 0)
	if err != nil {
		return "", err
	}
	defer d.Body.Close()
	r.served(x.ID)
	content, err := io.ReadAll(d.Body)
	if err != nil {
		return "", err
	}
	path = filepath.Join(r.t.TempDir(), "package.zip")
	return path, os.WriteFile(path, content, 0o600)
}

func (r *rig) download(x wire.Export) string {
	r.t.Helper()
	path, err := r.tryDownload(x)
	test.Must(r.t, err)
	return path
}

func (r *rig) maintain() audit.MaintenanceReport {
	r.t.Helper()
	report, err := r.Service.RunMaintenance(r.t.Context(), r.Operator, false)
	if errors.Is(err, context.Canceled) || errors.Is(err, audit.ErrLeaseLost) { // a lease of a second can run out on a busy machine
		report, err = r.Service.RunMaintenance(r.t.Context(), r.Operator, false)
	}
	if err != nil || len(report.Errors) > 0 {
		r.t.Fatalf("maintenance: %v %q", err, report.Errors)
	}
	return report
}

// search returns every event of the tenant that matches.
func (r *rig) search(tenant string, f audit.FilterInput) (events []wire.Event) {
	r.t.Helper()
	catchUp(r.t)
	for q := (wire.Search{Filter: f, Paging: wire.Paging{Limit: wire.MaxLimit}}); ; {
		page, err := r.Service.Search(r.t.Context(), r.Operator, tenant, q)
		test.Must(r.t, err)
		if events, q.Cursor = append(events, page.Items...), page.NextCursor; q.Cursor == "" {
			return events
		}
	}
}

// trail returns the trail's entries with this action and status.
func (r *rig) trail(action, status string) []wire.Event {
	r.t.Helper()
	return r.search(audit.TrailTenant, audit.FilterInput{ByField: audit.ByField[audit.Values]{Action: audit.ValuesOf(action), Status: audit.ValuesOf(status)}})
}

func (r *rig) seal() {
	r.t.Helper()
	_, err := r.Service.LedgerHead(r.t.Context(), r.Operator, tenant)
	test.Must(r.t, err)
}

// acknowledgeRollback consents to the tenant's, if it has one.
func (r *rig) acknowledgeRollback() {
	r.t.Helper()
	pending, err := r.Service.Rollback(r.t.Context(), r.Operator, tenant)
	if audit.CodeOf(err) == "no_rollback" {
		return
	}
	test.Must(r.t, err)
	key, err := r.Backend.Keys.LedgerKey()
	test.Must(r.t, err)
	test.Must(r.t, r.Service.AcknowledgeRollback(r.t.Context(), r.Operator, tenant, ledgertest.Signed(pending.Consent, key), "Restore"))
}

func (r *rig) checkLedger() check.Report {
	r.t.Helper()
	report, err := r.Service.CheckLedger(r.t.Context(), r.Operator, tenant, "", "", "")
	test.Must(r.t, err)
	return report
}

func (r *rig) outbox(status audit.OutboxStatus) []audit.OutboxEvent {
	r.t.Helper()
	page, err := r.Service.Outbox(r.t.Context(), r.Operator, status, wire.Paging{})
	test.Must(r.t, err)
	return page.Items
}

func (r *rig) storedIDs() (ids []string) {
	for _, e := range r.search(tenant, audit.FilterInput{}) {
		ids = append(ids, e.ID)
	}
	return ids
}
