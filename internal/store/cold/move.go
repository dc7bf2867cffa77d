package cold

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/postgres"
)

// maxFiles is how many files a day may have before a new one takes in the last ones. Until then no
// file is replaced, so that a database restored from a backup finds all that it knows.
const maxFiles = 8

// Move puts the hot segments that a day has in state into a new file, which is then the day's for every
// new reader. Tidy deletes the rows. It calls alive as it goes on. An error with the code
// audit.CodeLedgerMismatch means that the day is damaged, and postgres.ErrDayChanged that it has to wait.
func (s Store) Move(ctx context.Context, state ledger.State, day audit.Day, alive func()) error {
	m := &move{Store: s, state: state, record: ledger.FindDay(state.Days, day), alive: alive}
	return m.run(ctx, func() error {
		if m.coldEnd >= m.record.Segments {
			return postgres.ErrDayChanged
		}
		m.first, m.end = m.coldEnd, m.record.Segments
		events := m.record.Count
		for _, f := range m.listed {
			events -= f.Events
		}
		// Each file that is taken in at least doubles, so no event is written again more than a few times.
		for keep := len(m.listed); keep >= maxFiles || keep > 0 && keep < len(m.listed) && m.listed[keep-1].Events <= events; keep-- {
			m.first, events = m.listed[keep-1].First, events+m.listed[keep-1].Events
		}
		m.sources = m.listed
		return nil
	})
}

// MoveAgain is for a day whose new file was lost before its hot rows were deleted. It fails if any of those is gone.
func (s Store) MoveAgain(ctx context.Context, state ledger.State, day audit.Day, alive func()) error {
	m := &move{Store: s, state: state, record: ledger.FindDay(state.Days, day), alive: alive}
	return m.run(ctx, func() error {
		from := slices.IndexFunc(m.listed, func(f postgres.ColdFile) bool { return f.Doubled })
		if from < 0 || m.coldEnd > m.record.Segments {
			return postgres.ErrDayChanged
		}
		m.sources, m.first, m.end = m.listed[:from], m.listed[from].First, m.record.Segments
		return nil
	})
}

// move writes one file.
type move struct {
	Store
	state  ledger.State
	record ledger.Day
	alive  func()

	// listed are the day's files, which have the segments before coldEnd.
	listed  []postgres.ColdFile
	coldEnd int64
	// The new file gets the segments from first up to end. sources are the files that are read, and the hot store has the rest.
	first, end int64
	sources    []postgres.ColdFile
	segments   []ledger.Segment
	// onlyCold says that the new file takes no hot row, so that a row which is in no segment does not matter.
	onlyCold bool
	// erasing has the events whose values are to be left out, by an erasure that is signed under keys. No other that is
	// still stored whole is dropped: its erasure may be forged, or not in the archive yet.
	erasing ledger.ErasedEvents
	keys    ledger.KeyFile
}

// run calls plan once the day's files are known, and writes, checks and publishes the file that it asks for.
func (m *move) run(ctx context.Context, plan func() error) error {
	d := postgres.TenantDay{Tenant: m.state.Head.Tenant, Day: m.record.Day}
	v, err := m.view(ctx, d.Tenant)
	if err != nil {
		return err
	}
	defer v.Close()
	if m.listed, err = v.pin.Files(ctx, d.Day.Range()); err != nil {
		return err
	}
	if n := len(m.listed); n > 0 {
		m.coldEnd = m.listed[n-1].End
	}
	if m.record.Segments == 0 || m.record.PurgedAt != 0 {
		return postgres.ErrDayChanged
	}
	if err := plan(); err != nil {
		return err
	}
	f := postgres.ColdFile{TenantDay: d, Name: newName(m.first, m.end), First: m.first, End: m.end}
	if err := m.Ledger.DB.Announce(ctx, f); err != nil {
		return err
	}
	written, err := m.upload(ctx, v, &f)
	if audit.CodeOf(err) == audit.CodeLedgerMismatch {
		// Rows also come and go for good reasons.
		if changed, askErr := m.Ledger.DB.Changed(ctx, d, m.record.Segments); askErr != nil || changed {
			err = cmp.Or(askErr, postgres.ErrDayChanged)
		}
	}
	if err == nil {
		if err = m.readBack(ctx, f, written); err != nil {
			err = cmp.Or(v.CheckPin(ctx), err) // without the pin, another process may have given the file up
		}
	}
	if err == nil {
		err = m.Ledger.DB.Publish(ctx, f, m.listed, ledger.TreeOf(m.segments[:m.end]).Frontier())
	}
	if errors.Is(err, postgres.ErrDayChanged) {
		// Another process may have given it up, and unlisted it, before it was whole.
		err = cmp.Or(m.Ledger.Archive.Delete(ctx, keyOf(f)), err)
	}
	return err
}

var errUploadEnded = errors.New("the upload has ended")

// upload streams the file into the archive, and returns the sum of its rows.
func (m *move) upload(ctx context.Context, v view, f *postgres.ColdFile) (rowSum, error) {
	r, w := io.Pipe()
	key, sum, written := keyOf(*f), newRowSum(), make(chan error, 1)
	go func() {
		err := m.write(ctx, w, v, f, sum)
		w.CloseWithError(err)
		written <- err
	}()
	_, err := m.Ledger.Archive.Put(ctx, key, r, -1)
	r.CloseWithError(errUploadEnded)
	if writeErr := <-written; writeErr != nil && (err == nil || !errors.Is(writeErr, errUploadEnded)) {
		err = writeErr
	}
	return sum, err
}

// write checks each row against the signed head on its way into the file.
func (m *move) write(ctx context.Context, w io.Writer, v view, f *postgres.ColdFile, sum rowSum) error {
	buffered := bufio.NewWriterSize(w, blockSize)
	out, begun := newFileWriter(buffered), map[int64]bool{}
	add := func(row check.ColdRow, digest ledger.Hash) error {
		if row.Segment < m.first || row.Segment >= m.end {
			return nil
		}
		var segmentRecord []byte
		if !begun[row.Segment] {
			begun[row.Segment], segmentRecord = true, storedSegment{row.Segment, m.segments[row.Segment]}.encode()
		}
		f.Events++
		sum.add(digest, row.Segment, row.Identity)
		return out.add(&row, segmentRecord)
	}
	err := check.Walk{
		State: m.state, Ledger: moveSource{m.Ledger, m}, Events: moveView{v, m}, Keys: m.keys,
		Query: audit.Query{Tenant: f.Tenant, Range: f.Day.Range(), Details: true, Identities: true},
		Row: func(e *audit.Event, segment int64, digest ledger.Hash) error {
			return add(check.ColdRow{Event: *e, Segment: segment}, digest)
		},
		Erased: func(e check.Erased, segment int64, stored *audit.Event) error {
			left := e.Event()
			if _, own := m.erasing.Find(left.Key); stored != nil && !own {
				return add(check.ColdRow{Event: *stored, Segment: segment}, left.Digest)
			}
			return add(check.ColdRow{Event: audit.Event{Key: left.Key, Identity: left.Identity[:]}, Segment: segment, Erased: left.Digest}, left.Digest)
		},
		RowWithoutLeaf: func(e *audit.Event, _ bool) error {
			if m.onlyCold {
				return nil
			}
			return audit.LedgerMismatch(fmt.Sprintf("the row of %s, received %s, is in no segment", e.Time, e.ReceivedAt))
		},
		Found: func(finding check.Finding) error { return audit.LedgerMismatch(finding.Message) },
		Tick:  m.alive,
	}.Run(ctx)
	if err == nil {
		err = out.close(f)
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// moveSource reads a move's segments from its sources, and keeps them. The walk checks them against the head.
type moveSource struct {
	Ledger
	move *move
}

func (s moveSource) Segments(ctx context.Context, tenant string, day audit.Day, count int64) (_ []ledger.Segment, err error) {
	m := s.move
	if len(m.sources) == 0 {
		m.segments, err = m.Ledger.Hot.Segments(ctx, tenant, day, count)
	} else {
		m.segments, err = m.Ledger.segmentsWith(ctx, m.sources, count)
	}
	return m.segments, err
}

func (s moveSource) Leaves(ctx context.Context, tenant string, day audit.Day, spans []ledger.Span) ([][]ledger.Leaf, error) {
	return s.Hot.Leaves(ctx, tenant, day, spans)
}

// moveView shows a walk a move's sources.
type moveView struct {
	view
	move *move
}

func (v moveView) Cold(context.Context, audit.Range) (map[audit.Day]check.ColdDay, error) {
	return v.move.coldDays(v.move.sources), nil
}

// rowSum hashes all that a file has of its rows: a digest covers the rest, and the details through their commitment.
type rowSum struct{ hash.Hash }

func newRowSum() rowSum { return rowSum{sha256.New()} }

func (s rowSum) add(digest ledger.Hash, segment int64, identity []byte) {
	b := binary.BigEndian.AppendUint64(append(make([]byte, 0, 64), digest[:]...), uint64(segment))
	s.Write(append(append(b, byte(len(identity))), identity...))
}

// readBack returns an error unless the archive gives back the rows and the segments that were checked and written.
func (m *move) readBack(ctx context.Context, f postgres.ColdFile, written rowSum) error {
	differs := damaged(f, "does not give back what was written")
	read, rows := newRowSum(), 0
	for r, err := range readRows(ctx, m.Ledger.Archive, []postgres.ColdFile{f}, audit.Query{Range: f.Day.Range(), Erased: true}, 1<<colSegmentRecord-1) {
		if err != nil {
			return err
		}
		if r.Erased == (ledger.Hash{}) && ledger.Commit(r.Salt, r.Details) != r.Commitment {
			return differs
		}
		read.add(r.Leaf(f.Tenant).Digest, r.Segment, r.Identity)
		if rows++; rows%groupRows == 0 {
			m.alive()
		}
	}
	segments, err := m.Ledger.segmentsIn(ctx, f)
	if err == nil && (!bytes.Equal(read.Sum(nil), written.Sum(nil)) || !slices.Equal(segments, m.segments[f.First:f.End])) {
		return differs
	}
	return err
}
