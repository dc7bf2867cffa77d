package evidence

import (
	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Days is the content of proof/days.json: the head, and the steps that rebuild
// its tree of days from left to right.
type Days struct {
	Head  ledger.Head `json:"head"`
	Steps []DayStep   `json:"steps"`
}

// History compares a span of days under two heads: the package's, and an earlier one. Steps
// show the span under one of them, as Days does, and Growth has the days that gained segments.
//
// In proof/witness-days.json the span is the range's, under the earlier head. In proof/since.json
// it is an earlier package's, under this package's head.
type History struct {
	audit.DaySpan
	Steps  []DayStep       `json:"steps"`
	Growth []ledger.Growth `json:"growth"`
}

// DayStep has exactly one of its fields.
type DayStep struct {
	Gap       *DayGap       `json:"gap,omitempty"`
	Neighbour *DayNeighbour `json:"neighbour,omitempty"`
	Day       *ledger.Day   `json:"day,omitempty"`
}

// DayGap replaces Count days that the package does not show by their subtree hashes.
type DayGap struct {
	Count int64         `json:"count"`
	Nodes []ledger.Hash `json:"nodes"`
}

// DayNeighbour is the last day before the range or the first one after it.
type DayNeighbour struct {
	Day    audit.Day   `json:"day"`
	Digest ledger.Hash `json:"digest"`
}

// The bytes that start each step of proof/segments.bin and proof/leaves.bin.
const (
	StepGap       = 'G'
	StepSegment   = 'S'
	StepNeighbour = 'N'
	StepRows      = 'R'
	StepEndDay    = 'E'
	// StepWithheld stands for all the segments of a day, in a filtered package of version 2.
	StepWithheld = 'W'
	// StepErased is an erased event, and StepErasureGap a gap in the tree of an erasure's record. Both need version 2 and no filter.
	StepErased     = 'X'
	StepErasureGap = 'Y'

	MaxRowsPerStep = 1 << 16
)

// Limits on proof/erasures.jsonl. A record's size includes its line end.
const (
	MaxErasureRecordSize    = 64 << 10
	MaxErasureRecordsPerDay = 1 << 17
)

// SegmentTimes returns a segment's times in the order in which the proof has them.
func SegmentTimes(s *ledger.Segment) [5]*audit.Micros {
	return [5]*audit.Micros{&s.SealedAt, &s.LastReceived, &s.Last, &s.First, &s.FirstReceived}
}

// Witnesses reports whether a stamp at this time says something of a package: it covers some of the
// rows or, if there are none, it is from after the range.
func Witnesses(at audit.Micros, covered, rows int64, r audit.Range) bool {
	return covered > 0 || rows == 0 && at >= r.To
}
