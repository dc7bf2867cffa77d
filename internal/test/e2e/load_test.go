//go:build soak

package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/wire"
)

// The soak's busy tenants. The first has a sink and a schedule.
var soakTenants = []string{tenant, shrinkingTenant, erasingTenant}

const (
	shrinkingTenant = "shrinking"
	erasingTenant   = "erasing"
	soakDays        = 60
)

// quietTenant names one of the many tenants that have an event now and then.
func quietTenant(i int) string { return fmt.Sprintf("quiet-%03d", i) }

// user is a client of the soak. It sends a request again until it is answered.
type user struct {
	*cluster
	size   load
	random *rand.Rand
}

var soakHTTP = &http.Client{Timeout: 10 * time.Second}

// call returns the first answer that is neither an outage nor a quota. served,
// if set, is called for each 200, even one that breaks off.
func (u user) call(method, path string, content []byte, key string, served func()) (status int, answer []byte) {
	for ; u.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		apis := u.processes["api"]
		request, _ := http.NewRequest(method, apis[u.random.IntN(len(apis))].URL+"/v1/tenants/"+path, bytes.NewReader(content))
		request.Header.Set("Authorization", "Bearer "+u.Token)
		if key != "" {
			request.Header.Set("Idempotency-Key", key)
		}
		response, err := soakHTTP.Do(request)
		if err != nil {
			continue
		}
		if response.StatusCode == http.StatusOK && served != nil {
			served()
		}
		answer, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		if status = response.StatusCode; status == http.StatusInternalServerError {
			u.t.Errorf("%s %s: %s", method, path, answer)
		}
		if err == nil && status < 500 && status != http.StatusTooManyRequests {
			break
		}
	}
	return status, answer
}

func (u user) postJSON(path string, v any, key string) (int, []byte) {
	content, _ := json.Marshal(v) // it is all text
	return u.call(http.MethodPost, path, content, key, nil)
}

// expect fails the test unless the status is want, or a refusal because of retention.
func (u user) expect(want, status int, answer []byte) bool {
	refused := bytes.Contains(answer, []byte("_purged")) || bytes.Contains(answer, []byte(audit.CodeBeyondRetention))
	if status != want && !refused && u.t.Context().Err() == nil {
		u.t.Errorf("got %d %.300s, want %d", status, answer, want)
	}
	return status == want
}

// tenant seldom picks the one with erasures, since those wait for its exports.
func (u user) tenant() string {
	quiet := quietTenant(u.random.IntN(u.size.tenants - len(soakTenants)))
	return []string{tenant, tenant, tenant, shrinkingTenant, shrinkingTenant, shrinkingTenant, quiet, quiet, quiet, erasingTenant}[u.random.IntN(10)]
}

func (u user) instant() audit.Micros {
	return noon(1+u.random.IntN(soakDays)) - audit.Micros(u.random.IntN(3600e6))
}

func (u user) sendEvents(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(u.size.pause) {
		name, route := u.tenant(), "/events"
		events := u.newEvents(name, 1+u.random.IntN(30), u.instant())
		if name != shrinkingTenant && u.random.IntN(4) == 0 { // as a log shipper, which is told 200 for events beyond retention too
			route = "/intake/auto"
		}
		if status, answer := u.call(http.MethodPost, name+route, body(events), "", nil); u.expect(http.StatusOK, status, answer) {
			u.acknowledged(name, events)
		}
	}
}

func (u user) exportAndDownload(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Duration(u.random.IntN(2000)) * time.Millisecond) {
		name, last, tick := u.tenant(), 1+u.random.IntN(soakDays), u.clock()
		span := audit.Range{From: noon(last+1+u.random.IntN(5)) - 1800e6, To: noon(last) - 1800e6}
		request := attestedRequest(span, []string{"", everyEvent}[u.random.IntN(2)])
		request.Format = []string{audit.FormatCSV, audit.FormatCSV, audit.FormatCSV, audit.FormatXLSX}[u.random.IntN(4)]
		status, answer := u.postJSON(name+"/exports", request, fmt.Sprint(u.random.Uint64()))
		var x wire.Export
		if !u.expect(http.StatusAccepted, status, answer) || json.Unmarshal(answer, &x) != nil {
			continue
		}
		u.accepted(x, tick)
		for path := name + "/exports/" + x.ID; x.Status.Active() && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, answer := u.call(http.MethodGet, path, nil, "", nil)
			if json.Unmarshal(answer, &x) != nil || x.Status != audit.ExportReady {
				continue
			}
			status, content := u.call(http.MethodPost, path+"/download", nil, "", func() { u.served(x.ID) })
			if erased := name == erasingTenant && status == http.StatusGone; !erased && fmt.Sprintf("%x", sha256.Sum256(content)) != x.SHA256 {
				u.t.Errorf("the download of export %s is not its package", x.ID)
			}
		}
	}
}

// shrinkRetention has maintenance purge a day every few seconds, and now and
// then races it with a hold.
func (u user) shrinkRetention(ctx context.Context) {
	name := shrinkingTenant
	for days := soakDays; days > soakDays/3 && ctx.Err() == nil; days-- {
		status, answer := u.call(http.MethodPut, name, fmt.Appendf(nil, `{"retention_days":%d}`, days), "", nil)
		u.expect(http.StatusOK, status, answer)
		if day := (today - audit.Day(days+1)).String(); days%5 == 0 {
			status, answer = u.postJSON(name+"/holds", wire.HoldRequest{From: day, To: day, Reason: "Soak"}, "")
			u.expect(http.StatusCreated, status, answer)
		}
		select {
		case <-ctx.Done():
		case <-time.After(8 * time.Second):
		}
	}
}

// eraseAgainAndAgain sends a person's events, lets some go cold, and erases them. It ends with none left.
func (u user) eraseAgainAndAgain(ctx context.Context) {
	for ctx.Err() == nil {
		events := bytes.ReplaceAll(personsEvents(u.instant(), u.instant()), []byte(tenant+"/"), []byte(erasingTenant+"/"))
		status, answer := u.call(http.MethodPost, erasingTenant+"/events", events, "", nil)
		u.expect(http.StatusOK, status, answer)
		_ = retry.Sleep(ctx, time.Duration(u.random.IntN(20))*time.Second)
		for !u.personIsErased() && !u.t.Failed() {
			time.Sleep(time.Second)
		}
	}
}

// personIsErased reports whether no event of the person is left, and otherwise tries to erase them.
func (u user) personIsErased() bool {
	var plan wire.ErasurePlan
	status, answer := u.postJSON(erasingTenant+"/erasures/preview", wire.ErasureRequest{Query: aboutPerson, Reason: "Soak"}, "")
	if halted := bytes.Contains(answer, []byte(audit.CodeLedgerHalted)); halted || !u.expect(http.StatusOK, status, answer) || json.Unmarshal(answer, &plan) != nil {
		return false
	}
	if plan.Erasure == nil {
		return plan.Unsealed == 0
	}
	if key, err := u.Backend.Keys.LedgerKey(); err == nil && len(plan.Obstacles) == 0 {
		if signed, err := plan.Erasure.Sign(key); err == nil {
			// An export may have begun since the preview.
			if status, answer := u.postJSON(erasingTenant+"/erasures", signed, ""); status != http.StatusConflict {
				u.expect(http.StatusAccepted, status, answer)
			}
		}
	}
	return false
}

// deleteTenants makes a tenant with a few events, and deletes it, again and again.
func (u user) deleteTenants(ctx context.Context) {
	for n := 0; ctx.Err() == nil; n++ {
		name := fmt.Sprint("leaving-", n)
		status, answer := u.call(http.MethodPut, name, []byte(`{"retention_days":0}`), "", nil)
		u.expect(http.StatusOK, status, answer)
		status, answer = u.call(http.MethodPost, name+"/events", body(u.newEvents(name, 3, u.instant(), u.instant())), "", nil)
		u.expect(http.StatusOK, status, answer)
		_ = retry.Sleep(ctx, 30*time.Second)
		status, answer = u.call(http.MethodDelete, name+"?reason=Soak", nil, "", nil)
		u.expect(http.StatusOK, status, answer)
	}
}
