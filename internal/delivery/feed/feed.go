// Package feed reads a tenant's events in the order in which they were sealed.
package feed

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
)

// Config is what a Reader needs.
type Config struct {
	DB      *postgres.Feed
	Ledgers *postgres.Ledgers
	Sealed  ledger.Source
	Events  store.EventStore
	// KeyFile has the keys under which an erasure counts.
	KeyFile func() (ledger.KeyFile, error)
}

// Reader is safe for concurrent use.
type Reader struct {
	Config
	// views has a place for each page that may be read at once, since one takes several connections.
	// byTenant has a few such places for each tenant, so that one whose reads hang leaves some to others.
	views    chan struct{}
	byTenant sync.Map
	segments cache[coldSegments, []ledger.Segment]
	erasures cache[erasedDay, check.ErasedSet]
}

const maxViews, maxViewsOfTenant = 8, 2

// NewReader returns a reader.
func NewReader(c Config) *Reader { return &Reader{Config: c, views: make(chan struct{}, maxViews)} }

// Request asks for the events from one place up to another.
type Request struct {
	// Query gives the tenant, the filter, Details and MaxBytes.
	audit.Query
	From, End audit.FeedPlace
	Limit     int
	// ScanTime is how long it may look for events that match.
	ScanTime time.Duration
}

// Entry is an event of the feed.
type Entry struct {
	audit.Event
	// Number is its place in the order of sealing, and Damaged is the page's count up to it.
	Number, Damaged int64
	digest          ledger.Hash
}

// UID identifies the event wherever it is sent: it is the first half of its digest in the ledger.
func (e *Entry) UID() string { return hex.EncodeToString(e.digest[:16]) }

// Page is the entries that lie before Next.
type Page struct {
	Entries []Entry
	Next    audit.FeedPlace
	// More says that further events can be read at once.
	More bool
	// Damaged counts the events before Next that are left out because their rows are missing or changed.
	Damaged int64
	// Erased counts those that are left out because a signed record covers them.
	Erased int64
}

// Overtaken is the error for a reader whose next events have been purged.
type Overtaken struct {
	// Events counts all that it will never get.
	Events int64
	// Next goes on without them.
	Next audit.FeedPlace
}

func (o *Overtaken) Error() string {
	return fmt.Sprintf("retention has purged %d events before they were read", o.Events)
}

const (
	runsPerQuery = 256
	// firstStep is how many hot events with details are asked for before their size is known.
	firstStep = 64
	maxStep   = ledger.MaxSegmentLeaves
)

// errWait ends a page before an event that the store does not show yet.
var errWait = errors.New("a sealed event is not visible yet")

// reading is one call of Read.
type reading struct {
	*Reader
	Request
	page  Page
	bytes int
	// hotStep bounds the next step over hot events.
	hotStep int64
	// view is opened for the first event, once a place of each of taken is held.
	view  audit.Snapshot
	taken []chan struct{}
}

// Read returns the next page, or *Overtaken. r.End comes from postgres.Feed.End.
func (f *Reader) Read(ctx context.Context, r Request) (_ Page, err error) {
	if r.From.Rollbacks > r.End.Rollbacks { // the database was restored, and nobody has acknowledged that yet
		return Page{Next: r.From}, nil
	}
	if r.From.Rollbacks < r.End.Rollbacks {
		kept, err := f.DB.KeptSince(ctx, r.Tenant, r.From.Rollbacks)
		if err != nil {
			return Page{}, err
		}
		r.From.Position, r.From.Rollbacks = min(r.From.Position, kept), r.End.Rollbacks
	}
	x := &reading{Reader: f, Request: r, page: Page{Next: r.From}, hotStep: maxStep}
	if x.readsDetails() {
		x.hotStep = firstStep
	}
	defer func() {
		if x.view != nil {
			x.view.Close()
		}
		for _, places := range x.taken {
			<-places
		}
	}()
	if err = x.run(ctx); errors.Is(err, errWait) {
		return x.page, nil
	}
	x.page.More = x.page.Next.Position < r.End.Position
	return x.page, err
}

func (x *reading) openView(ctx context.Context) error {
	own, _ := x.byTenant.LoadOrStore(x.Tenant, make(chan struct{}, maxViewsOfTenant))
	for _, places := range []chan struct{}{own.(chan struct{}), x.views} {
		select {
		case places <- struct{}{}:
			x.taken = append(x.taken, places)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	view, err := x.Events.Snapshot(ctx, x.Tenant)
	if err == nil {
		x.view = view
	}
	return err
}

func (x *reading) readsDetails() bool { return x.Details || x.Filter.ReadsDetails() }

func (x *reading) run(ctx context.Context) (err error) {
	var runs []postgres.Run
	next, started := &x.page.Next, time.Now()
	for next.Position < x.End.Position && len(x.page.Entries) < x.Limit && !x.Overflows(x.bytes) {
		if next.Position > x.From.Position && time.Since(started) >= x.ScanTime {
			return nil
		}
		for len(runs) > 0 && runs[0].End <= next.Position {
			runs = runs[1:]
		}
		if len(runs) == 0 {
			if runs, err = x.DB.Runs(ctx, x.Tenant, next.Position, runsPerQuery); err != nil {
				return err
			}
		}
		switch {
		case len(runs) == 0:
			return errWait // the database has gone back since End was read
		case runs[0].First > next.Position:
			return fmt.Errorf("the feed of tenant %s has no record of its event %d; restore the database from a backup", x.Tenant, next.Position)
		case runs[0].PurgedIn > next.Begun && next.Position > x.From.Position:
			return nil // the next call tells of it
		case runs[0].PurgedIn > next.Begun:
			o := &Overtaken{Next: *next}
			if o.Events, o.Next.Begun, err = x.DB.Overtaken(ctx, x.Tenant, *next); err != nil {
				return err
			}
			return o
		case runs[0].PurgedIn > 0:
			next.Position = runs[0].End
		default:
			if err := x.step(ctx, runs); errors.Is(err, errPurged) {
				runs = nil
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
