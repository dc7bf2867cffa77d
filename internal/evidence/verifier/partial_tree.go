package verifier

import (
	"errors"

	"exhibit/internal/ledger"
)

// partialTree rebuilds the root of a sorted tree from the steps of a proof, which
// shows some leaves and replaces gaps of others by hashes. If the proof must be
// complete, the only order of steps that it accepts is
//
//	[[gap] neighbour before] shown... [neighbour after [gap]]
//
// so that a leaf outside the range separates every gap from the range.
type partialTree struct {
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
	errWithheld      = errors.New("part of the range is withheld")
	errTooManyLeaves = errors.New("the proof holds more than was sealed")
	errStep          = errors.New("the proof's steps are out of order")
)

func newPartialTree(size int64, complete bool) partialTree {
	return partialTree{tree: ledger.NewTree(0), size: uint64(max(size, 0)), complete: complete}
}

func (s *partialTree) left() uint64 { return s.size - s.tree.End() }

// nodesFor returns how many hashes replace the next count leaves.
func (s *partialTree) nodesFor(count uint64) (int, error) {
	if count == 0 || count > s.left() {
		return 0, errTooManyLeaves
	}
	return ledger.NodeCount(s.tree.End(), s.tree.End()+count), nil
}

func (s *partialTree) gap(count uint64, nodes []ledger.Hash) error {
	if _, err := s.nodesFor(count); err != nil {
		return err
	}
	switch {
	case !s.complete || s.stage == pastRange:
	case s.stage == atStart && count < s.left():
		s.stage = inLeadingGap
	default:
		return errWithheld
	}
	return s.tree.Extend(s.tree.End()+count, nodes)
}

// neighbour adds a leaf that lies before or after the range. If it does neither,
// the proof is hiding a leaf of the range.
func (s *partialTree) neighbour(leaf ledger.Hash, before, after bool) error {
	switch {
	case !before && !after:
		return errWithheld
	case s.complete && before && s.stage < inRange:
		s.stage = inRange
	case s.complete && after && s.stage == inLeadingGap:
		return errWithheld
	case s.complete && after && s.stage != pastRange:
		s.stage = pastRange
	default:
		return errStep
	}
	return s.add(leaf)
}

func (s *partialTree) show(leaf ledger.Hash) error {
	switch s.stage {
	case inLeadingGap:
		return errWithheld
	case pastRange:
		return errStep
	}
	s.stage = inRange
	return s.add(leaf)
}

func (s *partialTree) add(leaf ledger.Hash) error {
	if s.left() == 0 {
		return errTooManyLeaves
	}
	s.tree.Append(leaf)
	return nil
}

// causeOf returns the Cause for an error of a partialTree.
func causeOf(err error) Cause {
	if errors.Is(err, errWithheld) {
		return Incomplete
	}
	return BadProof
}
