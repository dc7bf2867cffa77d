// Package ledgertest keeps a tenant's events and ledger in memory, for tests.
package ledgertest

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Key returns the same key for the same name.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("test key " + name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Log is a ledger.Source and an audit.Snapshot. The same calls give the same
// bytes. A test simulates tampering with the database by changing the fields.
type Log struct {
	Tenant string
	Key    ed25519.PrivateKey
	// Now moves a millisecond with each Append, and a second with each Seal.
	Now audit.Micros
	// Rows is in key order.
	Rows    []audit.Event
	Days    map[audit.Day]*Day
	Pending []ledger.Leaf
	State   ledger.State
	// Erased is oldest first.
	Erased []ledger.Erasure

	salts *rand.ChaCha8
}

// Day is what has been sealed of one day.
type Day struct {
	Segments []ledger.Segment
	Leaves   [][]ledger.Leaf
	PurgedAt audit.Micros
}

// New returns an empty log, sealed with Key("ledger"), whose clock starts ten
// days after Start.
func New(tenant string) *Log {
	return &Log{
		Tenant: tenant, Key: Key("ledger"), Now: At(10, 0), Days: map[audit.Day]*Day{},
		salts: rand.NewChaCha8(sha256.Sum256([]byte(tenant))),
	}
}

// Append stores events as one batch.
func (l *Log) Append(events ...audit.Event) {
	l.Now += 1000
	sorted := true
	for i, e := range events {
		e.ReceivedAt, e.Position = l.Now, uint32(i)
		_, _ = l.salts.Read(e.Salt[:]) // never fails
		e.Commitment = ledger.Commit(e.Salt, e.Details)
		sorted = sorted && (len(l.Rows) == 0 || l.Rows[len(l.Rows)-1].Compare(e.Key) < 0)
		l.Rows, l.Pending = append(l.Rows, e), append(l.Pending, ledger.LeafOf(l.Tenant, &e))
	}
	if !sorted {
		l.sort()
	}
}

// Insert stores a row without a leaf, as a direct write to the database would.
func (l *Log) Insert(e audit.Event) {
	l.Rows = append(l.Rows, e)
	l.sort()
}

func (l *Log) sort() {
	slices.SortStableFunc(l.Rows, func(a, b audit.Event) int { return a.Compare(b.Key) })
}

// SealSegments makes segments of what is pending, for the next Seal to sign.
func (l *Log) SealSegments() {
	l.Now += 1_000_000
	byDay := map[audit.Day][]ledger.Leaf{}
	for _, leaf := range l.Pending {
		byDay[leaf.Time.Day()] = append(byDay[leaf.Time.Day()], leaf)
	}
	for day, pending := range byDay {
		if l.Days[day] == nil {
			l.Days[day] = &Day{}
		}
		d := l.Days[day]
		for leaves := range slices.Chunk(pending, ledger.MaxSegmentLeaves) {
			d.Segments, d.Leaves = append(d.Segments, ledger.NewSegment(leaves, l.Now)), append(d.Leaves, leaves)
		}
	}
	l.Pending = nil
}

// Seal makes segments of what is pending, and signs a new head.
func (l *Log) Seal() {
	l.SealSegments()
	var days []ledger.Day
	for _, day := range slices.Sorted(maps.Keys(l.Days)) {
		d := l.Days[day]
		record := ledger.Day{Day: day, Segments: int64(len(d.Segments)), PurgedAt: d.PurgedAt, Root: ledger.RootOf(d.Segments)}
		for _, s := range d.Segments {
			record.Count, record.LastReceived = record.Count+s.Count, max(record.LastReceived, s.LastReceived)
		}
		days = append(days, record)
	}
	head := l.State.Head
	if head.Sequence > 0 {
		head.Previous = head.Hash()
	}
	head.Tenant, head.Sequence, head.AsOf, head.Days, head.Root = l.Tenant, head.Sequence+1, l.Now, int64(len(days)), ledger.RootOf(days)
	l.State = ledger.State{Head: Signed(head, l.Key), Days: days}
}

// Purge turns a sealed day into a tombstone, and deletes its rows.
func (l *Log) Purge(day audit.Day) {
	l.Days[day].PurgedAt = l.Now
	l.Seal()
	l.Rows = slices.DeleteFunc(l.Rows, func(e audit.Event) bool { return e.Time.Day() == day })
}

// Erase signs an erasure of the rows that match, of which there is at least one, and deletes them.
func (l *Log) Erase(reason string, match func(*audit.Event) bool) {
	l.Now += 1_000_000
	e := ledger.Erasure{Occasion: ledger.Occasion{
		ID: fmt.Sprintf("00000000-0000-7000-8000-%012d", len(l.Erased)+1), Tenant: l.Tenant, At: l.Now, RequestedBy: "privacy@example.com", Reason: reason,
	}}
	l.Rows = slices.DeleteFunc(l.Rows, func(row audit.Event) bool {
		if !match(&row) {
			return false
		}
		e.Add(&row)
		return true
	})
	l.Erased = append(l.Erased, Signed(e, l.Key))
}

// ErasedDays implements ledger.Source.
func (l *Log) ErasedDays(_ context.Context, _ string, r audit.Range) (days []audit.Day, _ error) {
	for _, e := range l.Erased {
		for _, d := range e.Days {
			if r.Days().Contains(d.Day) {
				days = append(days, d.Day)
			}
		}
	}
	slices.Sort(days)
	return slices.Compact(days), nil
}

// Erasures implements ledger.Source.
func (l *Log) Erasures(_ context.Context, _ string, day audit.Day) (found []ledger.Erasure, _ error) {
	for _, e := range l.Erased {
		if e.Days = slices.DeleteFunc(slices.Clone(e.Days), func(d ledger.ErasedDay) bool { return d.Day != day }); len(e.Days) > 0 {
			found = append(found, e)
		}
	}
	return found, nil
}

// Segments implements ledger.Source.
func (l *Log) Segments(_ context.Context, _ string, day audit.Day, count int64) ([]ledger.Segment, error) {
	return window(l.Days[day].Segments, 0, count), nil
}

// Leaves implements ledger.Source.
func (l *Log) Leaves(_ context.Context, _ string, day audit.Day, spans []ledger.Span) ([][]ledger.Leaf, error) {
	leaves := make([][]ledger.Leaf, len(spans))
	for i, s := range spans {
		leaves[i] = window(l.Days[day].Leaves[s.Segment], s.From, s.Count)
	}
	return leaves, nil
}

func window[T any](items []T, from, count int64) []T {
	n := int64(len(items))
	return items[min(from, n):min(from+count, n)]
}

// Scan implements audit.Snapshot.
func (l *Log) Scan(_ context.Context, q audit.Query) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		var e audit.Event
		for _, e = range l.Rows {
			if !q.Range.Contains(e.Time) || !q.Filter.Matches(&e) || q.After != nil && e.Compare(*q.After) <= 0 {
				continue
			}
			if !q.Details {
				e.Salt, e.Details = [16]byte{}, nil
			}
			if !yield(&e, nil) {
				return
			}
		}
	}
}

// Count implements audit.Snapshot.
func (l *Log) Count(ctx context.Context, q audit.Query) (n int64, _ error) {
	for range l.Scan(ctx, q) {
		n++
	}
	return n, nil
}

// LagsUntil implements audit.Snapshot.
func (*Log) LagsUntil() time.Time { return time.Time{} }

// Close implements audit.Snapshot.
func (*Log) Close() {}

// Lagging is a view of a log in which rows appear late, as they do in an
// eventually consistent index.
type Lagging struct {
	*Log
	// Late says how many more scans will miss the row with a key.
	Late map[audit.Key]int
	// Wait is how long a reader is to wait for them.
	Wait time.Duration
}

// Scan implements audit.Snapshot.
func (l Lagging) Scan(ctx context.Context, q audit.Query) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		defer func() {
			for key := range l.Late {
				l.Late[key]--
			}
		}()
		for e := range l.Log.Scan(ctx, q) {
			if l.Late[e.Key] <= 0 && !yield(e, nil) {
				return
			}
		}
	}
}

// LagsUntil implements audit.Snapshot.
func (l Lagging) LagsUntil() time.Time { return time.Now().Add(l.Wait) }

// Signed returns a head, a consent, an attestation or an erasure signed with a key in memory, which cannot fail.
func Signed[T interface {
	Sign(crypto.Signer) (T, error)
}](unsigned T, key crypto.Signer) T {
	signed, err := unsigned.Sign(key)
	if err != nil {
		panic(err)
	}
	return signed
}
