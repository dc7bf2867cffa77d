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
		case v.proven():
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
		if v.proven() && int64(tree.tree.End()) == earlier.Segments && tree.tree.Root() != earlier.Root {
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

func (p *proofReader) leaf() ledger.Leaf {
	return ledger.Leaf{Key: audit.Key{Time: p.time()}, Digest: p.hash()}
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

// skip consumes the next byte if it is step.
func (p *proofReader) skip(step byte) bool {
	if next, _ := p.r.Peek(1); len(next) == 0 || next[0] != step {
		return false
	}
	p.byte()
	return true
}

func (p *proofReader) atEnd() bool {
	_, err := p.r.Peek(1)
	return errors.Is(err, io.EOF)
}
