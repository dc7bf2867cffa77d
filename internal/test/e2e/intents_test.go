package e2e

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/test"
)

// crash sends events whose items are written but whose intent is never settled,
// as if the process had died. The intent keeps its lease.
func (r *rig) crash(events []event) {
	r.t.Helper()
	r.SQL(`CREATE TRIGGER dead BEFORE UPDATE OR DELETE ON intents FOR EACH ROW EXECUTE FUNCTION refuse_change()`)
	if err := r.trySend(tenant, events); err == nil {
		r.t.Fatal("the batch was acknowledged")
	}
	r.SQL(`DROP TRIGGER dead ON intents`)
}

func (r *rig) endLeases() { r.SQL(`UPDATE intents SET lease_until = now()`) }

func (r *rig) awaitSettled() {
	r.t.Helper()
	r.eventually("every intent is settled", func() bool {
		r.endLeases()
		test.Must(r.t, r.Backend.Dynamo.Recover(r.t.Context()))
		return r.value(`SELECT count(*) FROM intents`) == "0"
	})
}

func (r *rig) wantIntactLedger(pending int64) {
	r.t.Helper()
	r.seal()
	if report := r.checkLedger(); !report.OK || report.Pending != pending {
		r.t.Fatalf("got %d pending rows and the findings %v, want %d and none", report.Pending, report.Findings, pending)
	}
}

func (r *rig) wantExported(span audit.Range, events ...[]event) {
	r.t.Helper()
	got, want := idsIn(r.t, r.download(r.export(span))), idsOf(events...)
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Fatalf("the package has the rows %v, want %v", got, want)
	}
}

// freezer holds back the puts of some events until it thaws.
type freezer struct {
	dynamotest.Faults
	held, puts, written atomic.Int64
	thaw                func()
}

// newFreezer holds back the first put of each of the events.
func newFreezer(t *testing.T, ids ...string) *freezer {
	f, thawed := &freezer{}, make(chan struct{})
	f.thaw = sync.OnceFunc(func() { close(thawed) })
	var seen sync.Map
	f.Before = func(operation string, body []byte) error {
		for _, id := range ids {
			if operation != "PutItem" || !bytes.Contains(body, []byte(`"`+id+`"`)) {
				continue
			}
			if _, again := seen.LoadOrStore(id, true); !again {
				f.held.Add(1)
				select {
				case <-thawed:
				case <-t.Context().Done():
				}
			}
		}
		return nil
	}
	f.AfterPut = func(written bool) {
		if written {
			f.written.Add(1)
		}
		f.puts.Add(1)
	}
	return f
}

// release lets the held puts arrive, and returns how many of them took effect.
func (f *freezer) release(r *rig) int64 {
	r.t.Helper()
	puts, written := f.puts.Load(), f.written.Load()
	f.thaw()
	r.eventually("the held puts have arrived", func() bool { return f.puts.Load() == puts+f.held.Load() })
	return f.written.Load() - written
}

// freeze sends events, and returns once each put is either held or done.
func (r *rig) freeze(f *freezer, events []event) (outcome chan error) {
	outcome = make(chan error, 1)
	go func() {
		_, err := r.Submit(tenant, body(events))
		outcome <- err
	}()
	r.eventually("the writer is frozen", func() bool { return f.held.Load()+f.puts.Load() == int64(len(events)) })
	return outcome
}

func TestCrashAfterTheItemsRaisesNoAlarmAndIsSealedOnce(t *testing.T) {
	t.Parallel()
	r, _ := startOnTable(t, &dynamotest.Faults{}, "", "--lease=1h")
	events := r.newEvents(tenant, 2, noon(2), noon(1))
	r.crash(events)
	r.wantIntactLedger(4)
	r.SQL(`CREATE TABLE copied AS SELECT * FROM intents`)
	r.endLeases()
	r.eventually("the server settles it by itself", func() bool { return r.value(`SELECT count(*) FROM intents`) == "0" })
	r.wantIntactLedger(0)
	test.Must(t, r.trySend(tenant, events))
	r.checkInvariants()

	r.SQL(`INSERT INTO intents SELECT * FROM copied`)
	r.awaitSettled()
	r.wantExported(daysBack(2, 1), events)
	wantFinding(t, r.checkLedger(), check.LedgerDamaged, "copy of a sealed batch")
}

func TestResendAfterACrashIsAcknowledgedOnlyOnceItWillBeSealed(t *testing.T) {
	t.Parallel()
	r, _ := startOnTable(t, &dynamotest.Faults{}, "", "--lease=1h", "--seal-interval=1h")
	events := r.newEvents(tenant, 4, noon(1))
	r.crash(events[:3])
	resent := make(chan error, 1)
	go func() { resent <- r.trySend(tenant, events) }()
	r.eventually("the resend has stored what was new", func() bool { return r.value(`SELECT count(*) FROM batches WHERE tenant = 'acme'`) == "1" })
	r.wantExported(daysBack(1, 1), events[3:])
	select {
	case err := <-resent:
		t.Fatalf("the resend ended with %v while its duplicates had no batch", err)
	default:
	}
	r.endLeases()
	test.Must(t, <-resent)
	r.wantExported(daysBack(1, 1), events)
	r.checkInvariants()
}

func TestFrozenWriterCannotWriteOnceItsBatchIsSettled(t *testing.T) {
	t.Parallel()
	for name, resends := range map[string]bool{"resent meanwhile": true, "resent afterwards": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFreezer(t, "acme/2", "acme/4")
			r, _ := startOnTable(t, &f.Faults, "")
			events := r.newEvents(tenant, 4, noon(1))
			outcome := r.freeze(f, events)
			r.wantIntactLedger(2)
			r.awaitSettled()
			r.wantExported(daysBack(1, 1), events[:1], events[2:3])
			if resends {
				test.Must(t, r.trySend(tenant, events))
			}
			if written := f.release(r); written > 0 {
				t.Fatalf("%d late puts took effect", written)
			}
			wantCode(t, <-outcome, "unavailable")
			r.wantIntactLedger(0)
			test.Must(t, r.trySend(tenant, events))
			r.wantExported(daysBack(1, 1), events)
			r.checkInvariants()
		})
	}
}

func TestRefusedPutLeavesNothingHalfDone(t *testing.T) {
	t.Parallel()
	var refusing atomic.Bool
	refusing.Store(true)
	r, _ := startOnTable(t, &dynamotest.Faults{Before: func(_ string, body []byte) error {
		if refusing.Load() && bytes.Contains(body, []byte(`"acme/3"`)) {
			return errInjected
		}
		return nil
	}}, "", "--lease=1h")
	events := r.newEvents(tenant, 6, noon(1))
	if err := r.trySend(tenant, events); err == nil || errors.Is(err, audit.ErrLeaseLost) {
		t.Fatalf("got %v, want DynamoDB's refusal", err)
	}
	refusing.Store(false)
	test.Must(t, r.trySend(tenant, events)) // without waiting for the lease
	r.wantExported(daysBack(1, 1), events)
	r.checkInvariants()
}

func TestDayIsNotTombstonedWhileAnIntentIsOpen(t *testing.T) {
	t.Parallel()
	f := newFreezer(t, "acme/2")
	r, table := startOnTable(t, &f.Faults, "")
	outcome := r.freeze(f, r.newEvents(tenant, 2, noon(100)))
	r.SetRetention(tenant, 30)
	closed, err := r.Backend.DB.Retention.CloseDay(t.Context(), r.Operator, tenant, today-100)
	test.Must(t, err)
	r.seal()
	if state := r.value(`SELECT state FROM tenant_days`); !closed || state != "closed" {
		t.Fatalf("the day is %s, want closed and waiting", state)
	}
	f.release(r)
	test.Must(t, <-outcome)
	if report := r.maintain(); report.EventsPurged != 2 || len(table.Items()) != 0 {
		t.Errorf("%d events were purged and %d items are left, want 2 and none", report.EventsPurged, len(table.Items()))
	}
	r.checkInvariants()
}

func TestForgedIntentIsNeverSealed(t *testing.T) {
	t.Parallel()
	r, _ := startOnTable(t, &dynamotest.Faults{}, "", "--lease=1h")
	r.crash(r.newEvents(tenant, 1, noon(100)))
	// The item exists, and the forger changes its leaf.
	r.SQL(`UPDATE intents SET leaves = set_byte(leaves, 30, get_byte(leaves, 30) # 1), lease_until = now()`)
	r.eventually("the intent is refused", func() bool { return r.value(`SELECT count(*) FROM intents WHERE refused`) == "1" })
	r.wantExported(daysBack(100, 100))
	report := r.checkLedger()
	wantFinding(t, report, check.Inserted, "acme/1")
	wantFinding(t, report, check.LedgerDamaged, "intake did not make its intent")
	r.SetRetention(tenant, 30)
	if report := r.maintain(); report.DaysPurged != 1 {
		t.Errorf("the forged intent holds up retention: %+v", report)
	}
}

func TestEventsThatArriveDuringACheckRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	var arrive atomic.Pointer[func()]
	f := &dynamotest.Faults{PageItems: 1}
	var pages atomic.Int64
	f.Before = func(operation string, _ []byte) error {
		// By the fourth page the first row has been checked, despite reading ahead.
		if send := arrive.Load(); send != nil && operation == "Query" && pages.Add(1) == 4 {
			(*send)()
		}
		return nil
	}
	r, _ := startOnTable(t, f, "", "--seal-interval=1h")
	r.SQL(`UPDATE tenants SET shards = 1`)
	r.seal()
	r.send(5, noon(1))
	arrive.Store(new(func() {
		if err := r.trySend(tenant, r.newEvents(tenant, 2, noon(1)+60e6)); err != nil {
			t.Error(err)
		}
	}))
	if report := r.checkLedger(); !report.OK || report.Rows != 7 {
		t.Errorf("got %d rows and the findings %v, want 7 and none", report.Rows, report.Findings)
	}
}

func TestItemThatTheDatabaseHasForgottenIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	r, table := startOnTable(t, &dynamotest.Faults{}, "", "--seal-interval=1h")
	kept := r.send(1, noon(1))
	r.seal()
	lost := r.newEvents(tenant, 1, noon(1))
	r.crash(lost)
	r.SQL(`DELETE FROM intents`) // as a restore would
	test.Must(t, r.trySend(tenant, kept))
	wantCode(t, r.trySend(tenant, lost), "table_ahead_of_ledger")
	table.Delete(itemOf(t, table, lost[0].id))
	test.Must(t, r.trySend(tenant, lost))
	r.wantExported(daysBack(1, 1), kept, lost)
}
