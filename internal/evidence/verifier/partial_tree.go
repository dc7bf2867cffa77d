package verifier

import (
	"errors"

	"exhibit/internal/ledger"
)

// span rebuilds a sorted tree from the steps of a proof. If it is to be
// complete, it admits only
//
//	[[gap] neighbour before] shown... [neighbour after [gap]]
//
// so that whatever is withheld lies behind a leaf that is outside the range.
type span struct {
	tree     ledger.Tree
	size     uint64
	complete bool
	stage    stage
}

type stage int

const (
	atStart stage = iota
	inLeadingGap
	inRange
	pastRange
)

var (
	errHidden   = errors.New("part of the range is withheld")
	errOverfull = errors.New("the proof holds more than was sealed")
	errStep     = errors.New("the proof's steps are out of order")
)

func newSpan(size int64, complete bool) span {
	return span{tree: ledger.NewTree(0), size: uint64(max(size, 0)), complete: complete}
}

func (s *span) left() uint64 { return s.size - s.tree.End() }

// nodesFor returns how many hashes stand for a gap of count leaves here.
func (s *span) nodesFor(count uint64) (int, error) {
	if count == 0 || count > s.left() {
		return 0, errOverfull
	}
	return ledger.NodeCount(s.tree.End(), s.tree.End()+count), nil
}

func (s *span) gap(count uint64, nodes []ledger.Hash) error {
	if _, err := s.nodesFor(count); err != nil {
		return err
	}
	switch {
	case !s.complete || s.stage == pastRange:
	case s.stage == atStart && count < s.left():
		s.stage = inLeadingGap
	default:
		return errHidden
	}
	return s.tree.Extend(s.tree.End()+count, nodes)
}

// neighbour adds a leaf that lies before the range, after it, or, in a forgery,
// neither.
func (s *span) neighbour(leaf ledger.Hash, before, after bool) error {
	switch {
	case !before && !after:
		return errHidden
	case s.complete && before && s.stage < inRange:
		s.stage = inRange
	case s.complete && after && s.stage == inLeadingGap:
		return errHidden
	case s.complete && after && s.stage != pastRange:
		s.stage = pastRange
	default:
		return errStep
	}
	return s.add(leaf)
}

func (s *span) show(leaf ledger.Hash) error {
	switch s.stage {
	case inLeadingGap:
		return errHidden
	case pastRange:
		return errStep
	}
	s.stage = inRange
	return s.add(leaf)
}

func (s *span) add(leaf ledger.Hash) error {
	if s.left() == 0 {
		return errOverfull
	}
	s.tree.Append(leaf)
	return nil
}

// causeOf sorts an error of a span.
func causeOf(err error) Cause {
	if errors.Is(err, errHidden) {
		return Incomplete
	}
	return BadProof
}
