package writer

import (
	"cmp"
	"encoding/binary"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
)

// prover writes the proof while the rows are walked. It implements
// check.Prover.
type prover struct {
	segments, leaves, erasures spool
	// firstBytes has the first byte of the digest of each row since the last step.
	firstBytes []byte
	days       map[audit.Day]bool // the days that the proof shows
	// ahead holds the days of the range that are yet to be shown, if all must be.
	ahead []ledger.Day
	// records has those of the day's erasures that cover a shown event, in the order of proof/erasures.jsonl.
	records       []shownRecord
	recordNumbers map[*check.Record]int
}

func newProver() prover {
	return prover{days: map[audit.Day]bool{}, recordNumbers: map[*check.Record]int{}}
}

func (p *prover) row(digest ledger.Hash) error {
	if p.firstBytes = append(p.firstBytes, digest[0]); len(p.firstBytes) < evidence.MaxRowsPerStep {
		return nil
	}
	p.flushRows()
	return p.failure()
}

func (p *prover) flushRows() {
	if len(p.firstBytes) > 0 {
		p.leaves.buf = append(binary.AppendUvarint(append(p.leaves.buf, evidence.StepRows), uint64(len(p.firstBytes))), p.firstBytes...)
		p.firstBytes = p.firstBytes[:0]
	}
	p.leaves.spill()
}

func (p *prover) Gap(segment, count int64, nodes []ledger.Hash) {
	p.flushRows()
	p.leaves.buf = appendGap(binary.AppendUvarint(append(p.leaves.buf, evidence.StepGap), uint64(segment)), count, nodes)
}

func (p *prover) Neighbour(segment int64, leaf ledger.Leaf) {
	p.flushRows()
	p.leaves.buf = appendLeaf(binary.AppendUvarint(append(p.leaves.buf, evidence.StepNeighbour), uint64(segment)), leaf)
}

func (p *prover) EndDay(day audit.Day, segments []ledger.Segment, shown []bool) {
	if !slices.Contains(shown, true) {
		return
	}
	var previous ledger.Segment
	p.withholdBefore(day)
	p.days[day] = true
	p.endRecords()
	p.flushRows()
	p.leaves.buf = append(p.leaves.buf, evidence.StepEndDay)
	splitIntoGaps(segments, func(i int) bool { return shown[i] },
		func(count int64, nodes []ledger.Hash) {
			p.segments.buf = appendGap(append(p.segments.buf, evidence.StepGap), count, nodes)
		},
		func(i int) {
			p.segments.buf = appendSegment(append(p.segments.buf, evidence.StepSegment), segments[i], previous.SealedAt)
			p.segments.spill()
			previous = segments[i]
		})
}

// withholdBefore shows the days before day that must be shown although they have no row.
func (p *prover) withholdBefore(day audit.Day) {
	for ; len(p.ahead) > 0 && p.ahead[0].Day < day; p.ahead = p.ahead[1:] {
		if d := p.ahead[0].Day; !p.days[d] {
			p.days[d], p.segments.buf = true, append(p.segments.buf, evidence.StepWithheld)
		}
	}
}

// splitIntoGaps calls show for each shown leaf of a tree, and gap for each run of
// the others.
func splitIntoGaps[T interface{ Hash() ledger.Hash }](items []T, shown func(int) bool, gap func(int64, []ledger.Hash), show func(int)) {
	for i := 0; i < len(items); {
		if shown(i) {
			show(i)
			i++
			continue
		}
		begin, run := i, ledger.NewTree(uint64(i))
		for ; i < len(items) && !shown(i); i++ {
			run.Append(items[i].Hash())
		}
		gap(int64(i-begin), run.Nodes())
	}
}

func appendLeaf(b []byte, leaf ledger.Leaf) []byte {
	return append(binary.AppendVarint(b, int64(leaf.Time)), leaf.Digest[:]...)
}

func appendGap(b []byte, count int64, nodes []ledger.Hash) []byte {
	b = binary.AppendUvarint(b, uint64(count))
	for _, node := range nodes {
		b = append(b, node[:]...)
	}
	return b
}

// appendSegment writes each time as its difference from the one before, which
// halves the size of a record's numbers.
func appendSegment(b []byte, s ledger.Segment, base audit.Micros) []byte {
	b = binary.AppendUvarint(b, uint64(s.Count))
	for _, t := range evidence.SegmentTimes(&s) {
		b, base = binary.AppendVarint(b, int64(*t-base)), *t
	}
	return append(b, s.Root[:]...)
}

// spanSteps returns the steps that show every day of a span, and the day on each side
// of it, which proves that none is left out.
func spanSteps(days []ledger.Day, span audit.DaySpan) []evidence.DayStep {
	return daySteps(days, span.Contains, func(i int) bool {
		return days[i].Day < span.First && (i+1 == len(days) || days[i+1].Day >= span.First) ||
			days[i].Day > span.Last && (i == 0 || days[i-1].Day <= span.Last)
	})
}

// daySteps returns the steps that rebuild a head's tree of days.
func daySteps(days []ledger.Day, shown func(audit.Day) bool, neighbour func(index int) bool) []evidence.DayStep {
	steps := []evidence.DayStep{}
	splitIntoGaps(days, func(i int) bool { return shown(days[i].Day) || neighbour(i) },
		func(count int64, nodes []ledger.Hash) {
			steps = append(steps, evidence.DayStep{Gap: &evidence.DayGap{Count: count, Nodes: nodes}})
		},
		func(i int) {
			if shown(days[i].Day) {
				steps = append(steps, evidence.DayStep{Day: &days[i]})
			} else {
				steps = append(steps, evidence.DayStep{Neighbour: &evidence.DayNeighbour{Day: days[i].Day, Digest: days[i].Digest()}})
			}
		})
	return steps
}

func (p *prover) failure() error {
	return cmp.Or(p.segments.failure(), p.leaves.failure(), p.erasures.failure())
}

func (p *prover) close() {
	p.segments.close()
	p.leaves.close()
	p.erasures.close()
}
