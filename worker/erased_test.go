package worker_test

import (
	"crypto"
	"fmt"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

// eraseFirst stores an erasure of the oldest event, signed with key, and deletes its row.
func eraseFirst(t *testing.T, in *installtest.Installation, key crypto.Signer) {
	day := installtest.Noon(2).Day()
	leaves, err := in.DB.Ledgers.Leaves(t.Context(), installtest.Tenant, day, []ledger.Span{{Count: 1}})
	test.Must(t, err)
	leaf := leaves[0][0]
	e := ledgertest.Signed(ledger.Erasure{
		Occasion: ledger.Occasion{ID: "1", Tenant: installtest.Tenant, At: installtest.Noon(1), RequestedBy: "operator", Reason: "order"},
		Days:     []ledger.ErasedDay{{Day: day, Events: ledger.ErasedEvents{{Leaf: leaf}}}},
	}, key)
	in.Tamper(fmt.Sprintf(`
		INSERT INTO erasures (id, tenant, at, requested_by, reason, public_key, rejects, exports, again, reach)
			VALUES ('1', '%[1]s', '%[2]s', 'operator', 'order', '\x%[3]x', '{}', '{}', false, '{}');
		INSERT INTO erasure_days (tenant, day, erasure_id, events, signature) VALUES ('%[1]s', '%[4]s', '1', 1, '\x%[5]x');
		INSERT INTO erased_events (tenant, time, received_at, position, erasure_id, digest, identity) VALUES ('%[1]s', '%[6]s', '%[7]s', %[8]d, '1', '\x%[9]s', '');
		DELETE FROM events WHERE tenant = '%[1]s' AND time = '%[6]s'`,
		e.Tenant, e.At, []byte(e.PublicKey), day, e.Days[0].Signature, leaf.Time, leaf.ReceivedAt, leaf.Position, leaf.Digest))
}

func TestErasedEventIsStatedInVersion2AndFailsVersion1ForGood(t *testing.T) {
	t.Parallel()
	in, r := attestable(t, "action:file.read")
	key, err := in.Keys.LedgerKey()
	test.Must(t, err)
	var ofVersion1 []string // a later request would be refused
	for _, f := range []audit.Filter{{Exact: audit.Exact{Action: "file.read"}}, {}} {
		old := r
		old.PackageVersion, old.Filter = 1, f
		ofVersion1 = append(ofVersion1, in.RequestWith(old))
	}
	eraseFirst(t, in, key)
	for _, r.Filter = range []audit.Filter{r.Filter, {}} {
		id := in.RequestWith(r)
		in.Build(id)
		x := in.WantExport(id, audit.ExportReady)
		if report, err := verify(t, in, id); err != nil || x.Erased != 1 || report.Manifest.Erased != 1 || report.Manifest.RecordCount != 9 {
			t.Errorf("the export counts %d erased events, and verification gives %+v, %v", x.Erased, report.Manifest, err)
		}
	}
	for _, id := range ofVersion1 {
		in.Build(id)
		if x := in.WantFailed(id, audit.CodeEventsErased); !strings.Contains(x.ErrorMessage, "version 2") {
			t.Errorf("the message %q does not say what to do", x.ErrorMessage)
		}
	}
}

func TestErasedEventsDoNotCountTowardsTheLimitOnRecords(t *testing.T) {
	t.Parallel()
	in, r := attestable(t, "action:file.read")
	key, err := in.Keys.LedgerKey()
	test.Must(t, err)
	eraseFirst(t, in, key)
	r.Filter = audit.Filter{}
	id, c := in.RequestWith(r), in.WorkerConfig()
	in.Seal()
	c.MaxRecords = 9
	handle(t.Context(), c, id)
	in.WantExport(id, audit.ExportReady)
}

func TestDatabaseWriterCannotPassADeletedRowOffAsErased(t *testing.T) {
	t.Parallel()
	in, r := attestable(t, "action:file.read")
	eraseFirst(t, in, ledgertest.Key("stranger"))
	for _, r.Filter = range []audit.Filter{r.Filter, {}} {
		id := in.RequestWith(r)
		in.Build(id)
		in.WantFailed(id, audit.CodeLedgerMismatch)
	}
}
