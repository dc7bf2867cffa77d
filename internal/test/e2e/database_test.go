package e2e

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"exhibit/internal/audit"
	"exhibit/internal/sealer"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/service"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestSealerSignsNoTimeThatItsOwnClockContradicts(t *testing.T) {
	t.Parallel()
	for _, shift := range []string{"1 hour", "-1 hour"} {
		t.Run(shift, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			setClock := func(shift string) {
				r.SQL(`CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz
					RETURN pg_catalog.clock_timestamp() + interval '` + shift + `'`)
			}
			r.restart(func() {
				setClock(shift)
				r.SQL(`ALTER DATABASE ` + r.value(`SELECT current_database()`) + ` SET search_path = public, pg_catalog`)
			})
			r.send(1, noon(1))
			_, err := r.Service.LedgerHead(t.Context(), r.Operator, tenant)
			wantCode(t, err, audit.CodeLedgerHalted)

			setClock("0")
			r.eventually("sealing resumes", func() bool { return r.value(`SELECT sequence > 0 FROM heads WHERE tenant = 'acme'`) == "t" })
		})
	}
}

func TestWorkerRefusesAHeadBehindTheAnchors(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	r.send(1, noon(2))
	x := r.request(requestFor(daysBack(2, 1)))
	r.seal()
	r.SQL(`CREATE TABLE old_head AS SELECT * FROM heads WHERE tenant = 'acme'`)
	r.send(1, noon(1))
	r.seal()
	r.Stop() // no sealer is left to notice
	r.SQL(`DELETE FROM ledger_days WHERE tenant = 'acme' AND day = '` + (today - 1).String() + `';
		DELETE FROM heads WHERE tenant = 'acme'; INSERT INTO heads SELECT * FROM old_head`)
	r.Server = r.join(nil, "--roles=api,dispatcher,worker")
	if x = r.failed(x, audit.CodeLedgerHalted); !strings.Contains(x.ErrorMessage, "rolled back") {
		t.Errorf("the message %q does not name the rollback", x.ErrorMessage)
	}
}

func TestDayClosedBehindRetentionsBackIsOnTheTrail(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.send(1, noon(1))
	r.SQL(`UPDATE tenant_days SET state = 'closed'`)
	r.seal()
	if entries := r.trail("ledger.tombstone", ""); len(entries) != 1 || !strings.Contains(entries[0].Reason, (today-1).String()) {
		t.Errorf("got the entries %+v, want one that names the day", entries)
	}
}

func TestTrailEntriesOfOneMicrosecondAreBothWritten(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.SQL(`CREATE SEQUENCE tries;
		CREATE FUNCTION collide() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') = 1 THEN SELECT time, received_at INTO NEW.time, NEW.received_at FROM trail LIMIT 1; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER collide BEFORE INSERT ON trail FOR EACH ROW EXECUTE FUNCTION collide()`)
	r.NewToken(audit.Reader, tenant)
	if tries := r.value(`SELECT last_value FROM tries`); tries != "2" {
		t.Errorf("the entry was tried %s times, want 2", tries)
	}
}

// stuckArchive does not answer a listing under its prefix until it is released.
type stuckArchive struct {
	audit.Archive
	prefix           string
	entered, release chan struct{}
}

func newStuckArchive(a audit.Archive, prefix string) stuckArchive {
	return stuckArchive{a, prefix, make(chan struct{}, 100), make(chan struct{})}
}

func (a stuckArchive) List(ctx context.Context, prefix string) iter.Seq2[audit.Object, error] {
	if strings.HasPrefix(prefix, a.prefix) {
		a.entered <- struct{}{}
		select {
		case <-a.release:
		case <-ctx.Done():
		}
	}
	return a.Archive.List(ctx, prefix)
}

func TestStuckTenantsDoNotKeepOthersFromBeingSealed(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, servertest.Options{Args: []string{"--roles=api,dispatcher,worker"}})
	for i := range 3 { // as many as a sealer takes at once, and all before acme
		name := fmt.Sprintf("a-%d", i)
		r.SetRetention(name, 0)
		test.Must(t, r.trySend(name, r.newEvents(name, 1, noon(1))))
	}
	r.send(1, noon(1))
	s := sealer.New(sealer.Config{
		Sealing: r.Backend.DB.Sealing, Ledgers: r.Backend.DB.Ledgers, Tenants: r.Backend.DB.Tenants,
		Archive: newStuckArchive(r.Backend.Archive, "anchors/a-"), Keys: r.Backend.Keys,
		RoundTime: time.Second, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	})
	r.eventually("acme is sealed", func() bool {
		_, _ = s.Step(t.Context(), true) // the stuck rounds fail
		return r.value(`SELECT sequence > 0 FROM heads WHERE tenant = 'acme'`) == "t"
	})
}

func TestLedgerChecksAtOnceAreBounded(t *testing.T) {
	t.Parallel()
	var archive stuckArchive
	r := newRig(t, []string{"--redis-url=" + env.Redis(t)}, servertest.Options{Args: []string{"--roles=api"}, Before: func(s *server.Server) {
		archive = newStuckArchive(s.Backend.Archive, "anchors/")
		s.Backend.Archive = archive
	}})
	check := func() error {
		_, err := r.Service.CheckLedger(t.Context(), r.Operator, tenant, "", "", "")
		return err
	}
	ended := make(chan error, 4)
	for range cap(ended) {
		go func() { ended <- check() }()
		<-archive.entered
	}
	wantCode(t, check(), "quota_exceeded")
	close(archive.release)
	for range cap(ended) {
		test.Must(t, <-ended)
	}
	test.Must(t, check())
}

func TestRefusalOfAPurgedRangeNamesOneThatWorks(t *testing.T) {
	t.Parallel()
	r := start(t, "--max-export-days=999999999")
	r.send(1, noon(100), noon(99), noon(98))
	r.SetRetention(tenant, 30)
	r.maintain()
	for _, span := range []audit.Range{daysBack(100, 100), daysBack(101, 100)} {
		_, err := r.tryRequest(tenant, requestFor(span), "")
		wantCode(t, err, "range_purged")
		if hint := service.Explain(err).HintIn(func(f audit.Fix) string { return f.Value }); !strings.Contains(hint, (today - 97).String()) {
			t.Errorf("the hint %q does not name the first day after the purged ones", hint)
		}
	}
	r.export(daysBack(97, 1))
}

func TestCancelledExportIsRememberedWhileItsObjectMayBeLocked(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t, "--keep-exports=1h")
	x := r.request(requestFor(daysBack(1, 1)))
	_, err := r.Service.CancelExport(t.Context(), r.Operator, tenant, x.ID)
	test.Must(t, err)
	for _, c := range []struct {
		until  audit.Micros
		pruned int64
	}{{noon(-2), 0}, {noon(2), 1}} {
		r.SQL(fmt.Sprintf(`UPDATE exports SET finished_at = '%s', options = options || '{"preserve_until":"%s"}'`, noon(3), c.until))
		if report := r.maintain(); report.RowsPruned != c.pruned {
			t.Errorf("with a lock until %s, %d rows were pruned, want %d", c.until, report.RowsPruned, c.pruned)
		}
	}
}
