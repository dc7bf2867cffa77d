package check_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/ledger/ledgertest"
)

func specOf(l *ledgertest.Log) check.Spec {
	return check.Spec{
		State: l.State, Ledger: l, Events: l, Range: audit.AllTime(),
		LeavesAfterHead: func(context.Context, audit.Day) ([]ledger.Leaf, error) { return l.Pending, nil },
	}
}

func runCheck(t *testing.T, spec check.Spec) check.Report {
	t.Helper()
	report, err := check.Run(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// wantFindings takes each finding as "kind day" and, for a row, "hour id".
func wantFindings(t *testing.T, r check.Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Findings {
		text := string(f.Kind)
		if f.Day != nil {
			text += fmt.Sprintf(" %d", *f.Day-ledgertest.Start)
		}
		if f.Row != nil {
			text += fmt.Sprintf(" %dh %s", f.Row.Time.UTC().Hour(), f.Row.ID)
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) || r.OK != (len(want) == 0) {
		t.Errorf("ok is %v with the findings %q, want %q", r.OK, got, want)
	}
}

func TestUntouchedLogHasNoFindings(t *testing.T) {
	l := ledgertest.Week("acme")
	l.Purge(ledgertest.Start)
	l.Append(ledgertest.Event(2, 2, "late"), ledgertest.Event(8, 2, "new"))
	r := runCheck(t, specOf(l))
	if wantFindings(t, r); r.Rows != 62 || r.Pending != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestCheckNamesChangedRemovedAndInsertedRows(t *testing.T) {
	l := ledgertest.Week("acme")
	l.Rows[1].Actor = "nobody"
	l.Rows[10].Details = []byte(`{}`)
	l.Rows[22].Time += 3600e6
	l.Rows = slices.Delete(l.Rows, 69, 70)
	l.Insert(l.Rows[40])
	l.Insert(ledgertest.Event(3, 2, "forged"))
	l.Insert(ledgertest.Event(-1, 2, "forged"))
	l.Append(ledgertest.Event(5, 0, "pending"))
	l.Rows[slices.IndexFunc(l.Rows, func(e audit.Event) bool { return e.Actor == "pending" })].Action = "other"
	r := runCheck(t, specOf(l))
	wantFindings(t, r,
		"inserted -1 2h evt_-1_2", "changed 0 3h evt_0_3", "changed 1 1h evt_1_1", "removed 2 5h ", "inserted 2 6h evt_2_5",
		"inserted 3 2h evt_3_2", "inserted 4 1h evt_4_1", "changed 5 0h evt_5_0", "removed 6 23h ")
	if r.Changed != 3 || r.Removed != 2 || r.Inserted != 4 {
		t.Errorf("got %+v", r)
	}
}

func TestErasedRowThatHasLostItsPartsIsNoDamageUntilTheErasureIsDone(t *testing.T) {
	for _, c := range []struct {
		change func(*audit.Event)
		want   []string
	}{
		{change: func(e *audit.Event) { e.Details = nil }},
		{change: func(e *audit.Event) { e.Actor, e.TextsLost = "", true }},
		{func(e *audit.Event) { e.Details = []byte(`{"planted":1}`) }, []string{"changed 1 1h "}},
		{func(e *audit.Event) { e.Actor, e.Details = "planted", nil }, []string{"changed 1 1h "}},
	} {
		l := ledgertest.Week("acme")
		row := l.Rows[10]
		l.Erase("Ticket 7", func(e *audit.Event) bool { return e.Key == row.Key })
		c.change(&row)
		l.Rows = slices.Insert(l.Rows, 10, row)
		spec := specOf(l)
		wantFindings(t, runCheck(t, spec), c.want...)
		spec.ErasuresDone = true
		wantFindings(t, runCheck(t, spec), append(c.want, "inserted 1 1h ")...)
	}
}

func TestDamageToTheLedgerItselfIsNamed(t *testing.T) {
	const day = ledgertest.Start + 3
	for name, damage := range map[string]func(*ledgertest.Log, *ledgertest.Day){
		"row and leaf changed alike": func(l *ledgertest.Log, d *ledgertest.Day) {
			l.Rows[30].Actor = "nobody"
			d.Leaves[0][0] = ledger.LeafOf("acme", &l.Rows[30])
		},
		"row and leaf removed": func(l *ledgertest.Log, d *ledgertest.Day) {
			l.Rows, d.Leaves[0] = slices.Delete(l.Rows, 30, 31), d.Leaves[0][1:]
		},
		"leaves swapped":         func(_ *ledgertest.Log, d *ledgertest.Day) { slices.Reverse(d.Leaves[0]) },
		"segment record removed": func(_ *ledgertest.Log, d *ledgertest.Day) { d.Segments = d.Segments[:2] },
		"segment record changed": func(_ *ledgertest.Log, d *ledgertest.Day) { d.Segments[1].Root[0]++ },
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgertest.Week("acme")
			damage(l, l.Days[day])
			wantFindings(t, runCheck(t, specOf(l)), "ledger_damaged 3")
		})
	}
	l := ledgertest.Week("acme")
	l.State.Days = l.State.Days[1:]
	r := runCheck(t, specOf(l))
	if wantFindings(t, r, "ledger_damaged"); r.Unchecked != 70 {
		t.Errorf("%d rows are called unchecked", r.Unchecked)
	}
}

func TestListOfFindingsIsLimitedButTheirCountsAreNot(t *testing.T) {
	l := ledgertest.New("acme")
	l.Append(slices.Repeat([]audit.Event{ledgertest.Event(0, 1, "admin")}, check.MaxFindings+5)...)
	l.Seal()
	l.Rows = nil
	if r := runCheck(t, specOf(l)); r.Removed != check.MaxFindings+5 || len(r.Findings) != check.MaxFindings || r.Omitted != 5 {
		t.Errorf("%d removed, %d listed, %d omitted", r.Removed, len(r.Findings), r.Omitted)
	}
}

// With this many segments open at once, each is read in several chunks.
func TestManyOverlappingSegmentsAreMergedInOrder(t *testing.T) {
	l := ledgertest.New("acme")
	for _, size := range append(slices.Repeat([]int{2}, 300), 2000) {
		batch := slices.Repeat([]audit.Event{ledgertest.Event(0, 1, "admin")}, size)
		batch[size-1].Time = ledgertest.At(0, 2)
		l.Append(batch...)
		l.Seal()
	}
	l.Rows = slices.Delete(l.Rows, 2000, 2001)
	r := runCheck(t, specOf(l))
	if wantFindings(t, r, "removed 0 1h "); r.Rows != 2599 {
		t.Errorf("read %d rows", r.Rows)
	}
}

func TestLaggingIndexIsWaitedForButNotForEver(t *testing.T) {
	l := ledgertest.Week("acme")
	spec := specOf(l)
	index := &ledgertest.Lagging{Log: l, Wait: time.Minute, Late: map[audit.Key]int{l.Rows[0].Key: 1, l.Rows[35].Key: 3, l.Rows[69].Key: 4}}
	spec.Events = index
	r := runCheck(t, spec)
	if wantFindings(t, r); r.Rows != 70 {
		t.Errorf("read %d rows, want each of 70 once", r.Rows)
	}

	l.Rows = slices.Delete(l.Rows, 35, 36)
	index.Wait = 30 * time.Millisecond
	wantFindings(t, runCheck(t, spec), "removed 3 13h ")

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	index.Wait = time.Hour
	if _, err := check.Run(ctx, spec); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an interrupted wait gives %v", err)
	}
}

func TestFilteredWalkOfALaggingIndexMissesNoRow(t *testing.T) {
	l := ledgertest.Week("acme")
	rows := 0
	err := check.Walk{
		State: l.State, Ledger: l, Events: ledgertest.Lagging{Log: l, Late: map[audit.Key]int{l.Rows[1].Key: 2}, Wait: time.Minute},
		Query: audit.Query{Tenant: "acme", Range: audit.AllTime(), Filter: audit.Filter{Exact: audit.Exact{Actor: "auditor"}}},
		Row:   func(*audit.Event, int64, ledger.Hash) error { rows++; return nil },
		Found: func(f check.Finding) error { return errors.New(f.Message) },
	}.Run(t.Context())
	if err != nil || rows != 21 {
		t.Errorf("got %d rows: %v", rows, err)
	}
}
