package verifier

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

// maxSegmentsPerDay bounds memory. Sealing every ten seconds makes 8,640.
const maxSegmentsPerDay = 1 << 20

// checkDays checks the head's signature, and that the records of the range's days
// give the head's root.
func (v *verifier) checkDays() error {
	text, err := v.files.read(evidence.DaysName, maxDaysSize)
	if err != nil {
		return err
	}
	proof, err := decodeStrict[evidence.Days](text)
	m, head := &v.report.Manifest, proof.Head
	switch {
	case err != nil:
		return refuse(BadProof, evidence.DaysName, "%.200v", err)
	case !head.Signed():
		return refuse(BadSignature, evidence.DaysName, "the ledger's head does not match its signature")
	case head.PublicKey.Equal(m.PublicKey):
		return refuse(UntrustedKey, evidence.DaysName, "the ledger's head is signed by the package key, and only a ledger key may sign it")
	case !v.trusts(ledger.LedgerKey, head.PublicKey):
		return refuse(UntrustedKey, evidence.DaysName, "the ledger's head is signed by key %s, which is not a ledger key of the key file", ledger.KeyID(head.PublicKey)).withHint(hintKeys)
	case head.Tenant != m.Tenant:
		return refuse(BadProof, evidence.DaysName, "the proof is that of the log %.70q, not of %.70q", head.Tenant, m.Tenant)
	}
	v.report.Head = head

	days := newPartialTree(head.Days, v.report.Complete)
	for _, step := range proof.Steps {
		if err := v.dayStep(&days, step); err != nil {
			return refuse(causeOf(err), evidence.DaysName, "%v", err)
		}
	}
	if days.left() > 0 || days.tree.Root() != head.Root {
		return refuse(BadProof, evidence.DaysName, "its days are not those that were sealed: one was changed or left out")
	}
	var sealed int64
	for _, d := range v.report.days {
		if d.PurgedAt != 0 {
			return refuse(Incomplete, evidence.DaysName, "the range covers %s, whose events were purged on %s", d.Day, d.PurgedAt.Day())
		}
		sealed += d.Count
	}
	if m.RecordCount < 0 || m.RecordCount > sealed {
		return refuse(BadManifest, evidence.ManifestName, "it counts %d events, but only %d were sealed on its days", m.RecordCount, sealed)
	}
	return nil
}

func (v *verifier) dayStep(days *partialTree, step evidence.DayStep) error {
	first, last := v.report.Manifest.FirstDay(), v.report.Manifest.LastDay()
	switch {
	case step.Gap != nil && step == evidence.DayStep{Gap: step.Gap}:
		return days.gap(uint64(step.Gap.Count), step.Gap.Nodes)
	case step.Neighbour != nil && step == evidence.DayStep{Neighbour: step.Neighbour}:
		n := step.Neighbour
		return days.neighbour(ledger.DayHash(n.Day, n.Digest), n.Day < first, n.Day > last)
	case step.Day == nil || step != evidence.DayStep{Day: step.Day}:
		return errors.New("a step must be one gap, neighbour or day")
	case step.Day.Day < first || step.Day.Day > last:
		return errors.New("it shows a day outside the range")
	}
	v.report.days = append(v.report.days, *step.Day)
	return days.show(step.Day.Hash())
}

// shownSegment is what the verifier keeps of a segment's record.
type shownSegment struct {
	index, count int64
	sealedAt     audit.Micros
	root         ledger.Hash
}

// readSegments checks that a day's segments give the day's root, and returns
// those that overlap the range, by index.
func (v *verifier) readSegments(r *proofReader, day ledger.Day) ([]shownSegment, error) {
	if day.Segments > maxSegmentsPerDay {
		return nil, refuse(BadProof, evidence.DaysName, "%s has %d segments, and at most %d can be checked", day.Day, day.Segments, maxSegmentsPerDay)
	}
	var shown []shownSegment
	var base audit.Micros
	earlier, _ := v.Since.day(day.Day)
	tree := newPartialTree(day.Segments, false)
	for tree.left() > 0 {
		var err error
		switch step := r.byte(); {
		case step == evidence.StepSegment:
			s := r.segment(base)
			if m := &v.report.Manifest; s.Last >= m.From && s.First < m.To {
				shown = append(shown, shownSegment{index: int64(tree.tree.End()), count: s.Count, sealedAt: s.SealedAt, root: s.Root})
			}
			base, err = s.SealedAt, tree.add(s.Hash())
		case step != evidence.StepGap:
			err = errStep
		case v.report.Complete:
			err = errWithheld
		default:
			err = r.gap(&tree)
		}
		if r.err != nil {
			return nil, refuse(BadProof, evidence.SegmentsName, "it ends before the last segment of %s", day.Day)
		}
		if err != nil {
			return nil, refuse(causeOf(err), evidence.SegmentsName, "%s: %v", day.Day, err)
		}
		if int64(tree.tree.End()) == earlier.Segments && tree.tree.Root() != earlier.Root {
			return nil, v.rewritten(day.Day)
		}
	}
	if tree.tree.Root() != day.Root {
		return nil, refuse(BadProof, evidence.SegmentsName, "the segments of %s are not those that were sealed: one was changed or left out", day.Day)
	}
	return shown, nil
}

// proofReader reads the binary proof files. After a failure it returns zeros,
// and err says why.
type proofReader struct {
	r   *bufio.Reader
	err error
}

func (p *proofReader) record(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *proofReader) byte() byte {
	b, err := p.r.ReadByte()
	p.record(err)
	return b
}

func (p *proofReader) number() uint64 {
	n, err := binary.ReadUvarint(p.r)
	p.record(err)
	return n
}

func (p *proofReader) time() audit.Micros {
	n, err := binary.ReadVarint(p.r)
	p.record(err)
	return audit.Micros(n)
}

func (p *proofReader) hash() (h ledger.Hash) {
	_, err := io.ReadFull(p.r, h[:])
	p.record(err)
	return h
}

func (p *proofReader) segment(base audit.Micros) ledger.Segment {
	s := ledger.Segment{Count: int64(p.number())}
	for _, t := range evidence.SegmentTimes(&s) {
		base += p.time()
		*t = base
	}
	s.Root = p.hash()
	return s
}

func (p *proofReader) gap(s *partialTree) error {
	count := p.number()
	n, err := s.nodesFor(count)
	if err != nil {
		return err
	}
	nodes := make([]ledger.Hash, n)
	for i := range nodes {
		nodes[i] = p.hash()
	}
	return s.gap(count, nodes)
}

func (p *proofReader) atEnd() bool {
	_, err := p.r.Peek(1)
	return errors.Is(err, io.EOF)
}
