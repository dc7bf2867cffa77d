package ledger

import (
	"crypto/sha256"
	"slices"

	"exhibit/internal/audit"
)

// MaxSegmentLeaves caps a segment. It has room for the largest batch.
const MaxSegmentLeaves = 16_384

// Segment records leaves of one tenant and day that were sealed together. They
// are the leaves of its tree, in key order. Segments of a day may overlap in
// time, and never change.
type Segment struct {
	SealedAt audit.Micros `json:"sealed_at"`
	Count    int64        `json:"count"`
	// First and Last are the event times of the first and last leaf.
	First audit.Micros `json:"first"`
	Last  audit.Micros `json:"last"`
	// FirstReceived and LastReceived are the earliest and latest arrival times.
	FirstReceived audit.Micros `json:"first_received"`
	LastReceived  audit.Micros `json:"last_received"`
	Root          Hash         `json:"root"`
}

// NewSegment sorts leaves, of which there is at least one, and records them.
func NewSegment(leaves []Leaf, sealedAt audit.Micros) Segment {
	slices.SortFunc(leaves, func(a, b Leaf) int { return a.Compare(b.Key) })
	s := Segment{
		SealedAt: sealedAt, Count: int64(len(leaves)), Root: RootOf(leaves),
		First: leaves[0].Time, Last: leaves[len(leaves)-1].Time,
		FirstReceived: leaves[0].ReceivedAt, LastReceived: leaves[0].ReceivedAt,
	}
	for _, l := range leaves {
		s.FirstReceived, s.LastReceived = min(s.FirstReceived, l.ReceivedAt), max(s.LastReceived, l.ReceivedAt)
	}
	return s
}

// Spans reports whether an event with this key could be in the segment.
func (s Segment) Spans(k audit.Key) bool {
	return s.First <= k.Time && k.Time <= s.Last && s.FirstReceived <= k.ReceivedAt && k.ReceivedAt <= s.LastReceived
}

// Hash returns the segment's hash in its day's tree.
func (s Segment) Hash() Hash {
	b := appendInt(appendInt([]byte(prefixSegment), s.SealedAt), s.Count)
	for _, t := range [...]audit.Micros{s.First, s.Last, s.FirstReceived, s.LastReceived} {
		b = appendInt(b, t)
	}
	return hashLeaf(append(b, s.Root[:]...))
}

// Day records what has been sealed of one UTC day. Its segments are the leaves
// of its tree, in the order of sealing, so a day only ever grows.
type Day struct {
	Day      audit.Day `json:"day"`
	Segments int64     `json:"segments"`
	Count    int64     `json:"count"`
	// LastReceived is the latest arrival among the day's leaves.
	LastReceived audit.Micros `json:"last_received"`
	// PurgedAt, if not zero, makes the record a tombstone: retention has deleted
	// the day's events.
	PurgedAt audit.Micros `json:"purged_at,omitempty"`
	Root     Hash         `json:"root"`
}

// Digest covers all of the record. A neighbouring day is shown to a recipient
// only as its date and digest.
func (d Day) Digest() Hash {
	b := appendInt(appendInt(appendInt([]byte(prefixDay), d.Day), d.Segments), d.Count)
	b = appendInt(appendInt(b, d.LastReceived), d.PurgedAt)
	return sha256.Sum256(append(b, d.Root[:]...))
}

// Hash returns the day's hash in the head's tree.
func (d Day) Hash() Hash { return DayHash(d.Day, d.Digest()) }

// DayHash returns the hash of a day of which only date and digest are known.
func DayHash(day audit.Day, digest Hash) Hash {
	return hashLeaf(append(appendInt(nil, day), digest[:]...))
}
