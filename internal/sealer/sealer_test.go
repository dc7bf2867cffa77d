package sealer_test

import (
	"crypto"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/sealer"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

const tenant = installtest.Tenant

var noon = installtest.Noon

func step(t *testing.T, s *sealer.Sealer, routine bool) {
	t.Helper()
	test.Must(t, s.Step(t.Context(), routine))
}

// wantSealed ends the test unless sealing goes on, under an anchored head of n events.
func wantSealed(t *testing.T, in *installtest.Installation, n int64) postgres.Ledger {
	t.Helper()
	l, sealed := in.Ledger(), int64(0)
	for _, d := range l.Days {
		sealed += d.Count
	}
	if l.Halted != "" || !l.Anchored || sealed != n {
		t.Fatalf("%d events are sealed, anchored %t, halted %q; want %d, anchored and not halted", sealed, l.Anchored, l.Halted, n)
	}
	return l
}

// wantHalted ends the test unless sealing has halted at this head.
func wantHalted(t *testing.T, in *installtest.Installation, sequence int64) {
	t.Helper()
	if l := in.Ledger(); l.Halted == "" || l.Sequence != sequence {
		t.Fatalf("the ledger is at head %d, halted %q; want it halted at head %d", l.Sequence, l.Halted, sequence)
	}
}

func TestEventsWaitForARoutineStepUnlessAnExportNeedsThem(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	s := in.NewSealer()
	in.Send(2, noon(2), noon(1))
	step(t, s, true)
	first := wantSealed(t, in, 4).Head

	in.Send(1, noon(1))
	step(t, s, false)
	wantSealed(t, in, 4)
	x := in.WantExport(in.Request(installtest.DaysBack(1, 1)), audit.ExportQueued)
	step(t, s, false)
	if head := wantSealed(t, in, 5).Head; head.Previous != first.Hash() || head.AsOf < x.RequestedAt {
		t.Errorf("got %+v, want the successor of the first head, no older than the request", head)
	}
}

func TestHeadIsMarkedAnchoredOnlyOnceTheArchiveHasIt(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	c := in.SealerConfig()
	c.Archive = installtest.BrokenArchive{Archive: in.Archive}
	err := sealer.New(c).Step(t.Context(), true)
	if l := in.Ledger(); !errors.Is(err, installtest.ErrArchive) || l.Sequence != 1 || l.Anchored {
		t.Fatalf("got %v and head %d, anchored %t; want the archive's error and head 1, not anchored", err, l.Sequence, l.Anchored)
	}
	in.Seal()
	want := wantSealed(t, in, 1).Head
	if got, err := anchor.NewStore(in.Archive).Newest(t.Context(), tenant); err != nil || got == nil || got.Hash() != want.Hash() {
		t.Errorf("the archive holds %+v, %v; want the head", got, err)
	}
}

func TestForgedOrReplayedBatchIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(3, noon(1))
	in.SQL(`CREATE TABLE copied AS SELECT * FROM batches WHERE tenant = 'acme'`)
	in.Seal()
	in.Send(2, noon(1))
	in.Tamper(`
		UPDATE batches SET leaves = set_byte(leaves, 30, get_byte(leaves, 30) # 1) WHERE tenant = 'acme';
		INSERT INTO batches (tenant, day, received_at, leaves, mac) SELECT tenant, day, received_at, leaves, mac FROM copied`)
	in.Send(1, noon(1))
	in.Seal()
	wantSealed(t, in, 4)
	if refused, err := in.Events.Refused(t.Context(), tenant, audit.AllTime(), 10); err != nil || len(refused) != 2 {
		t.Errorf("got the refused batches %+v, %v; want 2", refused, err)
	}
}

func TestSealerDoesNotBuildOnADamagedLedger(t *testing.T) {
	t.Parallel()
	for name, statement := range installtest.LedgerDamage {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := installtest.New(t)
			in.Send(3, noon(1))
			in.Seal()
			in.Tamper(statement)
			in.Send(1, noon(1))
			in.Seal()
			in.Seal()
			if wantHalted(t, in, 1); len(in.Trail("ledger.halt")) != 1 {
				t.Errorf("the trail has %+v, want the halt once", in.Trail("ledger.halt"))
			}
		})
	}
}

func TestRollbackHaltsSealingUntilTheLedgerKeyConsents(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	s := in.NewSealer()
	in.Send(1, noon(1))
	step(t, s, true)
	restore := in.BackUpLedger()
	in.Send(1, noon(1))
	step(t, s, true)
	lost := in.Ledger().Head
	restore()
	in.Seal() // a sealer that starts looks at every tenant, even one with no work
	wantHalted(t, in, 1)

	for _, key := range in.Objects("anchors/") {
		test.Must(t, in.Archive.Delete(t.Context(), key))
	}
	step(t, s, true) // a running sealer remembers the anchor
	wantHalted(t, in, 1)

	consentWith := func(load func() (crypto.Signer, error)) {
		key, err := load()
		test.Must(t, err)
		consent := ledgertest.Signed(anchor.NewConsent(tenant, in.Ledger().Head, lost), key)
		test.Must(t, in.DB.Ledgers.AcknowledgeRollback(t.Context(), installtest.Operator, consent, "Restore"))
		step(t, s, false)
	}
	consentWith(in.Keys.PackageKey)
	wantHalted(t, in, 1)
	consentWith(in.Keys.LedgerKey)
	if head := wantSealed(t, in, 1).Head; head.Sequence != lost.Sequence+1 || head.Rollbacks != 1 {
		t.Errorf("got %+v, want a head past the lost one that records one rollback", head)
	}
}

// onWrite calls itself for each line of a log.
type onWrite func()

func (f onWrite) Write(line []byte) (int, error) { f(); return len(line), nil }

func TestRoundThatAConsentOvertakesRecordsNoHalt(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	in.Seal()
	restore := in.BackUpLedger()
	in.Send(1, noon(1))
	in.Seal()
	lost := in.Ledger().Head
	restore()
	key, err := in.Keys.LedgerKey()
	test.Must(t, err)
	consent := ledgertest.Signed(anchor.NewConsent(tenant, in.Ledger().Head, lost), key)

	s := in.NewSealer()
	// A round logs its halt just before it records it.
	s.Log = slog.New(slog.NewTextHandler(onWrite(func() {
		if err := in.DB.Ledgers.AcknowledgeRollback(t.Context(), installtest.Operator, consent, "Restore"); err != nil {
			t.Error(err)
		}
	}), &slog.HandlerOptions{Level: slog.LevelError}))
	step(t, s, true)
	if l := in.Ledger(); l.Rollback == nil || l.Halted != "" {
		t.Fatalf("the consent is %v and the halt %q, want a consent and no halt", l.Rollback, l.Halted)
	}
	step(t, s, false)
	wantSealed(t, in, 1)
}

func TestSealerSignsNoTimeThatItsOwnClockContradicts(t *testing.T) {
	t.Parallel()
	in, clock := installtest.NewWithClock(t)
	s := in.NewSealer()
	for sealed, by := range []time.Duration{time.Hour, -time.Hour} {
		clock.Shift(by)
		in.Send(1, noon(1))
		step(t, s, true)
		wantHalted(t, in, int64(sealed))
		clock.Shift(0)
		step(t, s, true)
		wantSealed(t, in, int64(sealed+1))
	}
}

func TestRequestMadeWhileTheClockWasAheadGetsOneHead(t *testing.T) {
	t.Parallel()
	in, clock := installtest.NewWithClock(t)
	clock.Shift(24 * time.Hour)
	_, err := in.DB.Ledgers.AskForSeal(t.Context(), tenant)
	test.Must(t, err)
	clock.Shift(0)
	s := in.NewSealer()
	for range 3 {
		step(t, s, true)
	}
	if l := in.Ledger(); l.Sequence != 1 {
		t.Errorf("the idle tenant is at head %d, want 1", l.Sequence)
	}
}

func TestStatusNamesWhySealingFailsUntilItWorksAgain(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	c := in.SealerConfig()
	c.Archive = installtest.BrokenArchive{Archive: in.Archive}
	stop := in.Start(sealer.New(c).Run)
	env.Eventually(t, "the status has the problem", func() bool { return len(in.Problems(audit.ProblemSealing)) > 0 })
	stop()
	if p := in.Problems(audit.ProblemSealing)[0]; !strings.Contains(p.Message, installtest.ErrArchive.Error()) {
		t.Errorf("%+v does not name the archive's error", p)
	}
	in.Start(in.NewSealer().Run)
	env.Eventually(t, "the problem is gone", func() bool { return len(in.Problems(audit.ProblemSealing)) == 0 })
}

func TestDayClosedWithoutMaintenanceIsTombstonedOnTheTrail(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(1))
	in.SQL(`UPDATE tenant_days SET state = 'closed'`)
	in.Seal()
	if day := wantSealed(t, in, 1).Days[0]; day.PurgedAt == 0 {
		t.Errorf("got %+v, want a tombstone", day)
	}
	if entries := in.Trail("ledger.tombstone"); len(entries) != 1 || !strings.Contains(entries[0].Reason, noon(1).Day().String()) {
		t.Errorf("got the entries %+v, want one that names the day", entries)
	}
}
