package writer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
)

// CountErased counts the tenant's erased events in r from their records. A walk cannot: if the store
// filters, it does not meet an event whose row has been deleted.
func (s Spec) CountErased(ctx context.Context, r audit.Range) (n int64, _ error) {
	days, err := s.Ledger.ErasedDays(ctx, s.Export.Tenant, r)
	if err != nil {
		return 0, err
	}
	for _, day := range days {
		set, _, err := check.ReadErased(ctx, s.Ledger, s.Keys, s.Export.Tenant, day) // the walk reports a record that does not count
		if err != nil {
			return 0, err
		}
		last := ledger.FindDay(s.State.Days, day).LastReceived // a restored ledger never had those that came later
		for key := range set {
			if r.Contains(key.Time) && key.ReceivedAt <= last {
				n++
			}
		}
		if s.Progress != nil {
			s.Progress(0)
		}
	}
	return n, nil
}

// refuseErasedInVersion1 fails an export whose package could not say that events were erased.
func (x *writer) refuseErasedInVersion1(ctx context.Context) error {
	if x.manifest.Format != evidence.FormatV1 {
		return nil
	}
	n, err := x.CountErased(ctx, x.Export.Range)
	if n > 0 {
		return needsVersion2()
	}
	return err
}

// needsVersion2 has a hint, since a failed export keeps that and not the fix.
func needsVersion2() error {
	return audit.EventsErased().WithHint("request the export again, as a package of version 2")
}

// passErased is Walk.Erased for a pass that shows no erased event.
func (x *writer) passErased(check.Erased, int64, *audit.Event) error {
	if x.manifest.Format == evidence.FormatV1 {
		return needsVersion2()
	}
	return nil
}

// showErased is Walk.Erased for the pass that proves a package without a filter.
func (x *writer) showErased(e check.Erased, segment int64, stored *audit.Event) error {
	if err := x.passErased(e, segment, stored); err != nil {
		return err
	}
	x.manifest.Erased++
	return x.prover.erased(e, segment)
}

// shownRecord is an erasure's record of the present day. The proof has its events before next.
type shownRecord struct {
	events ledger.ErasedEvents
	next   int
}

// erased shows an event as the next leaf of both its segment and its record.
func (p *prover) erased(e check.Erased, segment int64) error {
	number, known := p.recordNumbers[e.Record]
	if !known {
		number = len(p.records)
		if err := p.addRecord(e.Record); err != nil {
			return err
		}
	}
	p.withholdErased(number, e.Index)
	p.records[number].next++
	b := binary.AppendUvarint(binary.AppendUvarint(append(p.leaves.buf, evidence.StepErased), uint64(number)), uint64(segment))
	p.leaves.buf = appendLeaf(b, e.Event().Leaf)
	return p.failure()
}

func (p *prover) addRecord(r *check.Record) error {
	line, err := json.Marshal(r.ErasureRecord)
	if err != nil {
		return fmt.Errorf("encode %s: %w", evidence.ErasuresName, err)
	}
	if len(line) >= evidence.MaxErasureRecordSize || len(p.records) == evidence.MaxErasureRecordsPerDay {
		return audit.Errorf(audit.Invalid, audit.CodeEventsErased, "the erasures of %s are more, or longer, than a verifier reads", r.Day).
			WithHint("export a shorter range, or use a filter")
	}
	p.erasures.buf = append(append(p.erasures.buf, line...), '\n')
	p.erasures.spill()
	p.recordNumbers[r], p.records = len(p.records), append(p.records, shownRecord{events: r.Events})
	return nil
}

// withholdErased puts a gap in place of those events of a record, before end, that have not been shown.
func (p *prover) withholdErased(number, end int) {
	p.flushRows()
	r := &p.records[number]
	if r.next == end {
		return
	}
	run := ledger.NewTree(uint64(r.next))
	for _, event := range r.events[r.next:end] {
		run.Append(event.Hash())
	}
	b := binary.AppendUvarint(append(p.leaves.buf, evidence.StepErasureGap), uint64(number))
	p.leaves.buf, r.next = appendGap(b, int64(end-r.next), run.Nodes()), end
}

// endRecords completes the trees of the day's records.
func (p *prover) endRecords() {
	for number, r := range p.records {
		p.withholdErased(number, len(r.events))
	}
	p.records = nil
	clear(p.recordNumbers)
}
