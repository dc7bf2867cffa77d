package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/stream"
	"exhibit/internal/test"
)

func TestEventsAreStoredOnceWithOrWithoutAnID(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cfg := s.config()
	cfg.Influx = nil
	core := s.core(cfg)
	withID := strings.Replace(event("default", "b"), `"action"`, `"id":"e1","action"`, 1)
	b := shardOf(event("default", "a"), event("default", "a"), withID, withID, point("m", "", `"v":1`, 0))
	equal(t, "first delivery", s.process(core, cut(b, 0, 3)), stream.Result{Done: 3, Events: 3})
	equal(t, "replay", s.process(core, b), stream.Result{Done: 5, Duplicates: 4, Rejected: 1})
	var ids []string
	for _, e := range s.events("default") {
		ids = append(ids, e.ID)
	}
	equal(t, "ids", strings.Join(ids, ","), ",,e1")
	equal(t, "the point's cause", s.rejects()["4"].Cause, stream.CauseNotConfigured)
}

func TestAThrottledTenantWaitsInTheStream(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setTenant("default", 1000)
	result := s.process(s.core(s.config()), shardOf(slices.Repeat([]string{event("default", "a")}, 2001)...))
	equal(t, "result", result, stream.Result{Done: 2001, Events: 2001})
}

func TestBadRecordsAreSetAsideWithTheirCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setTenant("other", 0)
	core := s.core(s.config("--field-rules=n=sum", "--stream-tenants=default,nobody"))
	s.process(core, shardOf(point("m", "", `"state":1`, 0)))
	cases := [][2]string{
		{event("default", "good"), ""},
		{point("m", "", `"n":1,"state":2`, 1), ""},
		{`{"tenant":`, audit.CauseBadJSON},
		{"", audit.CauseBadJSON},
		{"\x1f\x8b\x00\xff", audit.CauseBadJSON},
		{event("default", "a") + event("default", "b"), audit.CauseBadJSON},
		{`[]`, audit.CauseInvalidRecord},
		{`{"tenant":7,"event":{}}`, audit.CauseInvalidRecord},
		{`{"tenant":"default","tenant":"other","event":{}}`, audit.CauseInvalidRecord},
		{event("nobody", "a"), stream.CauseUnknownTenant},
		{event("other", "a"), stream.CauseForbiddenTenant},
		{event("_system", "a"), stream.CauseForbiddenTenant},
		{event("default", ""), audit.CodeInvalidEvent},
		{`{"tenant":"default","event":{"time":"2001-01-01T00:00:00Z","action":"a"}}`, audit.CodeBeyondRetention},
		{point("m", "", `"n":10,"state":"up"`, 2), stream.CauseTypeConflict},
		{point("m", `"app":"b"`, `"n":10,"state":"down"`, 2), stream.CauseTypeConflict},
		{point("m", "", `"n":"many"`, 2), stream.CauseTypeConflict},
		{point("m", `"app":"`+strings.Repeat("x", 70_000)+`"`, `"n":10`, 2), stream.CauseInfluxRefused},
		{point("m", "", `" ":1,"n":10`, 2), stream.CauseInfluxRefused},
		{point("#m", "", `"n":1`, 2), stream.CauseInvalidPoint},
		{point("exhibit_activity", "", `"count":1`, 2), stream.CauseInvalidPoint},
		{point("m", `"time":"x"`, `"n":1`, 2), stream.CauseInvalidPoint},
		{point("m", "", `"n":1e999`, 2), stream.CauseInvalidPoint},
		{point("m", "", ``, 2), stream.CauseInvalidPoint},
		{`{"measurement":"m","fields":{"n":1},"timestamp":"soon"}`, stream.CauseInvalidPoint},
		{point("m", "", `"n":2`, 3), ""},
	}
	var records []string
	for _, c := range cases {
		records = append(records, c[0])
	}
	for range 2 {
		equal(t, "rejected", s.process(core, shardOf(records...)).Rejected, len(cases)-3)
	}
	rejects := s.rejects()
	for i, c := range cases {
		equal(t, fmt.Sprintf("cause of %.80q", c[0]), rejects[strconv.Itoa(i)].Cause, c[1])
	}
	equal(t, "events", len(s.events("default")), 1)
	equal(t, "sum", s.influx.Number("SELECT sum(n) FROM m"), 3)

	conflict := rejects["14"]
	_, err := core.Replay(t.Context(), conflict, stream.Correction{})
	equal(t, "an uncorrected replay", audit.CodeOf(err), stream.CauseTypeConflict)
	equal(t, "rejects", len(s.rejects()), len(rejects))
	for range 2 { // as after a crash before the reject was deleted
		_, err = core.Replay(t.Context(), conflict, stream.Correction{Record: strings.Replace(conflict.Record, `"up"`, "3", 1)})
		test.Must(t, err)
	}
	equal(t, "sum after the correction", s.influx.Number("SELECT sum(n) FROM m"), 13)
	equal(t, "rejects", len(s.rejects()), len(rejects)-1)
}

func private(tenant string) string {
	return fmt.Sprintf(`{"tenant":%q,"event":{"time":%q,"action":"login","source_ip":"192.0.2.7","user_agent":"Kestrel/1 (a, \"b\") Tern/2",`+
		`"reason":"Bearer abcdefgh12345678secret","details":{"password":"hunter2","peer":"2001:db8::17","note":"[HIDDEN:1]"}}}`,
		tenant, start.Format(time.RFC3339))
}

func TestRejectsLeakNothingAndReplayTheSameEvent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	core := s.core(s.config())
	whole := private("late")
	b := shardOf(whole, whole[:len(whole)-2], whole[:strings.Index(whole, "Tern")+4], strconv.Quote(whole),
		strings.NewReplacer("source_ip", "clientAddr", "user_agent", "userAgent").Replace(whole))
	s.process(core, b)
	files, err := filepath.Glob(filepath.Join(s.Data, "archive", "rejects", "*"))
	test.Must(t, err)
	equal(t, "files", len(files), len(b.Records))
	for _, file := range files {
		text, err := os.ReadFile(file)
		test.Must(t, err)
		for _, secret := range []string{"192.0.2.7", "2001:db8", "Kestrel", "Tern", "hunter2", "abcdefgh"} {
			if strings.Contains(string(text), secret) {
				t.Errorf("a reject holds %q: %s", secret, text)
			}
		}
	}

	s.setTenant("late", 0)
	rejects := s.rejects()
	_, err = core.Replay(t.Context(), rejects["0"], stream.Correction{})
	test.Must(t, err)
	equal(t, "the stream's own replay", s.process(core, cut(b, 0, 1)), stream.Result{Done: 1, Duplicates: 1})
	_, err = core.Replay(t.Context(), rejects["1"], stream.Correction{Record: rejects["1"].Record + "}}"})
	test.Must(t, err)
	b.Shard = "shardId-000000000001"
	s.process(core, cut(b, 0, 1))
	events := s.events("late")
	equal(t, "events", len(events), 3)
	for _, e := range events[:2] {
		direct := events[2]
		equal(t, "replayed event", fmt.Sprint(e.IPFingerprint, e.UserAgentFingerprint, e.Reason, string(e.Details)),
			fmt.Sprint(direct.IPFingerprint, direct.UserAgentFingerprint, direct.Reason, string(direct.Details)))
	}
}

func TestARejectStoredWithoutAKeyringGetsNoFalseFingerprint(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cfg := s.config()
	cfg.Streams, cfg.Intake, cfg.Rejects.Keyring = nil, nil, nil
	s.process(s.core(cfg), shardOf(strings.Replace(private("misspelt"), `"note"`, `"user_agent":null,"note"`, 1)))
	_, err := s.core(s.config()).Replay(t.Context(), s.rejects()["0"], stream.Correction{Tenant: "default"})
	test.Must(t, err)
	e := s.events("default")[0]
	equal(t, "action and fingerprints", e.Action+e.IPFingerprint+e.UserAgentFingerprint, "login")
}

type fullArchive struct{ audit.Archive }

func (fullArchive) Put(context.Context, string, io.Reader, int64) (audit.Object, error) {
	return audit.Object{}, errors.New("the disk is full")
}

func TestARecordThatCannotBeSetAsideIsDeliveredAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cfg := s.config("--field-rules=n=sum")
	cfg.Streams, cfg.Intake = nil, nil
	working := s.core(cfg)
	cfg.Rejects.Archive = fullArchive{s.Archive}
	b := shardOf(point("m", "", `"n":1`, 0), "{", point("m", "", `"n":2`, 0))
	result, err := s.core(cfg).Process(t.Context(), b)
	equal(t, "failed", err != nil, true)
	equal(t, "done", result.Done, 1)
	s.process(working, cut(b, 1, 3))
	equal(t, "sum", s.influx.Number("SELECT sum(n) FROM m"), 3)
	equal(t, "rejects", len(s.rejects()), 1)
}

func TestNoRecordOfADeletedTenantIsStoredOrKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setTenant("gone", 0)
	core := s.core(s.config())
	b := shardOf(event("gone", ""), event("default", ""), event("gone", "a"), event("default", "a"))
	equal(t, "before", s.process(core, cut(b, 0, 2)), stream.Result{Done: 2, Rejected: 2})
	_, err := s.DB.Tenants.Delete(t.Context(), audit.System("test"), "gone", "")
	test.Must(t, err)
	equal(t, "after", s.process(core, cut(b, 2, 4)), stream.Result{Done: 2, Events: 1})
	equal(t, "its events", len(s.events("gone")), 0)
	test.Must(t, s.archive().DropTenants(t.Context(), []string{"gone"}))
	left := s.rejects()
	equal(t, "rejects", len(left), 1)
	equal(t, "the other tenant's reject", left["1"].Cause, audit.CodeInvalidEvent)
}
