package evidencetest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
	"exhibit/internal/test"
)

// Package is a package taken apart, with each row at its place in the proof.
type Package struct {
	Manifest evidence.Manifest
	Days     evidence.Days
	// Shown has the proof of each day that Days shows.
	Shown []Day

	// Files has every entry. Sign replaces those that the fields above stand for.
	Files Files

	t      test.T
	header string
}

// Day is one day's part of proof/segments.bin and proof/leaves.bin.
type Day struct {
	Segments, Leaves []Step
	// Withheld means that the day has no steps but the one that says so.
	Withheld bool
}

// The kinds of Step.
const (
	Gap        = 'G'
	Segment    = 'S'
	Neighbour  = 'N'
	Row        = 'R'
	Erased     = 'X'
	ErasureGap = 'Y'
)

// Step is one step of a proof. A step of the kind Row holds one row.
type Step struct {
	Kind byte
	// Index is the segment that the step belongs to.
	Index   uint64
	Erasure uint64         // Erased and ErasureGap: the number of the record in its day
	Count   uint64         // Gap and ErasureGap
	Nodes   []ledger.Hash  // Gap and ErasureGap
	Record  ledger.Segment // Segment
	Leaf    ledger.Leaf    // Neighbour and Erased
	Text    string         // Row
}

// Open takes a genuine, unencrypted package apart.
func Open(t test.T, data []byte) *Package {
	t.Helper()
	p := &Package{t: t, Files: Unzip(t, data)}
	p.Manifest = p.Files.Manifest(t)
	test.Must(t, json.Unmarshal(p.Files[evidence.DaysName], &p.Days))
	rows := p.splitRows()
	segments, leaves := reader{t, bytes.NewReader(p.Files[evidence.SegmentsName])}, reader{t, bytes.NewReader(p.Files[evidence.LeavesName])}
	for _, step := range p.Days.Steps {
		if step.Day != nil && segments.skip('W') {
			p.Shown = append(p.Shown, Day{Withheld: true})
		} else if step.Day != nil {
			p.Shown = append(p.Shown, Day{Segments: segments.segments(uint64(step.Day.Segments)), Leaves: leaves.leaves(p, &rows)})
		}
	}
	return p
}

// Sign puts the package together, and recomputes the rows' digest bytes, the
// count, the hashes and the signature.
func (p *Package) Sign(key ed25519.PrivateKey) Files {
	p.t.Helper()
	m, records := p.Manifest, []byte(p.header)
	var segments, leaves []byte
	m.RecordCount = 0
	for _, day := range p.Shown {
		if day.Withheld {
			segments = append(segments, 'W')
			continue
		}
		var base audit.Micros
		for _, s := range day.Segments {
			segments = s.appendTo(append(segments, s.Kind), base)
			if s.Kind == Segment {
				base = s.Record.SealedAt
			}
		}
		for _, s := range day.Leaves {
			if s.Kind != Row {
				leaves = s.appendTo(s.appendTrees(append(leaves, s.Kind)), 0)
				continue
			}
			m.RecordCount++
			records, leaves = append(records, s.Text...), append(leaves, Row, 1, p.leafOf(s).Digest[0])
		}
		leaves = append(leaves, 'E')
	}
	days, err := json.Marshal(p.Days)
	test.Must(p.t, err)
	f := maps.Clone(p.Files)
	f[m.RecordsName()], f[evidence.DaysName], f[evidence.SegmentsName], f[evidence.LeavesName] = records, days, segments, leaves
	return f.Sign(p.t, m, key)
}

func times(s *ledger.Segment) []*audit.Micros {
	return []*audit.Micros{&s.SealedAt, &s.LastReceived, &s.Last, &s.First, &s.FirstReceived}
}

// appendTrees appends the numbers of the trees that a step of leaves.bin belongs to.
func (s Step) appendTrees(b []byte) []byte {
	if s.Kind == Erased || s.Kind == ErasureGap {
		b = binary.AppendUvarint(b, s.Erasure)
	}
	if s.Kind == ErasureGap {
		return b
	}
	return binary.AppendUvarint(b, s.Index)
}

func (s Step) appendTo(b []byte, base audit.Micros) []byte {
	switch s.Kind {
	case Neighbour, Erased:
		return append(binary.AppendVarint(b, int64(s.Leaf.Time)), s.Leaf.Digest[:]...)
	case Segment:
		b = binary.AppendUvarint(b, uint64(s.Record.Count))
		for _, t := range times(&s.Record) {
			b, base = binary.AppendVarint(b, int64(*t-base)), *t
		}
		return append(b, s.Record.Root[:]...)
	}
	b = binary.AppendUvarint(b, s.Count)
	for _, node := range s.Nodes {
		b = append(b, node[:]...)
	}
	return b
}

type reader struct {
	t test.T
	r *bytes.Reader
}

func (r reader) bytes(n int) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(r.r, b)
	test.Must(r.t, err)
	return b
}

func (r reader) skip(step byte) bool {
	if r.bytes(1)[0] == step {
		return true
	}
	test.Must(r.t, r.r.UnreadByte())
	return false
}

func (r reader) number() uint64 {
	n, err := binary.ReadUvarint(r.r)
	test.Must(r.t, err)
	return n
}

func (r reader) time() audit.Micros {
	n, err := binary.ReadVarint(r.r)
	test.Must(r.t, err)
	return audit.Micros(n)
}

func (r reader) leaf() ledger.Leaf {
	return ledger.Leaf{Key: audit.Key{Time: r.time()}, Digest: ledger.Hash(r.bytes(32))}
}

func (r reader) gap(index, at uint64) Step {
	s := Step{Kind: Gap, Index: index, Count: r.number()}
	for range ledger.NodeCount(at, at+s.Count) {
		s.Nodes = append(s.Nodes, ledger.Hash(r.bytes(32)))
	}
	return s
}

func (r reader) segments(count uint64) []Step {
	var steps []Step
	var base audit.Micros
	for at := uint64(0); at < count; at += max(steps[len(steps)-1].Count, 1) {
		if r.bytes(1)[0] == Gap {
			steps = append(steps, r.gap(at, at))
			continue
		}
		s := ledger.Segment{Count: int64(r.number())}
		for _, t := range times(&s) {
			base += r.time()
			*t = base
		}
		base, s.Root = s.SealedAt, ledger.Hash(r.bytes(32))
		steps = append(steps, Step{Kind: Segment, Index: at, Record: s})
	}
	return steps
}

func (r reader) leaves(p *Package, rows *[]string) []Step {
	var steps []Step
	at, inRecord := map[uint64]uint64{}, map[uint64]uint64{}
	add := func(s Step) { steps, at[s.Index] = append(steps, s), at[s.Index]+max(s.Count, 1) }
	for {
		switch r.bytes(1)[0] {
		case Gap:
			index := r.number()
			add(r.gap(index, at[index]))
		case Neighbour:
			add(Step{Kind: Neighbour, Index: r.number(), Leaf: r.leaf()})
		case Erased:
			s := Step{Kind: Erased, Erasure: r.number(), Index: r.number(), Leaf: r.leaf()}
			inRecord[s.Erasure]++
			add(s)
		case ErasureGap:
			number := r.number()
			s := r.gap(0, inRecord[number])
			s.Kind, s.Erasure = ErasureGap, number
			inRecord[number] += s.Count
			steps = append(steps, s)
		case Row:
			for range r.bytes(int(r.number())) {
				_, index := p.parse((*rows)[0])
				add(Step{Kind: Row, Index: index, Text: (*rows)[0]})
				*rows = (*rows)[1:]
			}
		default:
			return slices.Clip(steps)
		}
	}
}
