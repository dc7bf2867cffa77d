package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// refusalsInFull is how many different refusals of one caller get an entry each, in one period.
const refusalsInFull = 10

// refusals keeps callers from filling the trail, which is never purged. A refusal that
// gets no entry of its own is counted, and the counts are written when the period ends.
type refusals struct {
	// writing is held while counts are being written, so that Close waits for them.
	writing sync.Mutex

	mu sync.Mutex
	// recorded has, by caller, the refusals of this period that have an entry.
	recorded map[string][]refusalText
	counts   map[refusalKind]refusalCount
	// timer ends the period. It is nil between periods.
	timer  *time.Timer
	closed bool
}

// refusalKind is what is counted together. A caller can bring about only a few kinds.
type refusalKind struct{ caller, action, code string }

// refusalText is what makes a refusal a repeat of another.
type refusalText struct {
	refusalKind
	tenant, target, message string
}

type refusalCount struct {
	// entry is one of the refusals, less any tenant or target that not all of them share.
	entry       audit.Entry
	n           int
	first, last audit.Micros
}

// recordRefusal puts err on the trail if it is a refusal: at once, or later as part of a count.
func (s *Service) recordRefusal(ctx context.Context, e audit.Entry, err error) {
	refusal, ok := errors.AsType[*audit.Error](err)
	if !ok || s.Unattended {
		return
	}
	e.Tenant, e.Target, e.Reason = excerpt(e.Tenant, 80), excerpt(e.Target, 80), excerpt(e.Reason, 256)
	e.By.Name, e.By.UserAgent = excerpt(e.By.Name, 256), audit.ClipField(e.By.UserAgent)
	message := excerpt(refusal.Message, 512)
	e.Failure = &audit.Error{Code: refusal.Code, Message: message}
	if !s.countRefusal(refusalText{refusalKind{e.By.ID, e.Action, refusal.Code}, e.Tenant, e.Target, message}, e) {
		s.tryRecord(ctx, e)
	}
}

// excerpt masks text before it shortens it, since half of a secret would not be recognised.
func excerpt(text string, size int) string {
	return audit.Clip(redact.Text(audit.ClipField(text)), size)
}

// countRefusal counts a refusal, unless it is to have an entry of its own.
func (s *Service) countRefusal(text refusalText, e audit.Entry) (counted bool) {
	r := &s.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	s.beginRefusalPeriod()
	if known := r.recorded[text.caller]; len(known) < refusalsInFull && !slices.Contains(known, text) {
		r.recorded[text.caller] = append(known, text)
		return false
	}
	now := audit.MicrosOf(time.Now())
	r.add(text.refusalKind, refusalCount{e, 1, now, now})
	return true
}

// beginRefusalPeriod begins a period unless one is running. The caller holds the lock.
func (s *Service) beginRefusalPeriod() {
	r := &s.refusals
	if r.timer != nil {
		return
	}
	r.recorded, r.counts = map[string][]refusalText{}, map[refusalKind]refusalCount{}
	r.timer = time.AfterFunc(cmp.Or(s.RefusalPeriod, time.Minute), func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if err := s.endRefusalPeriod(ctx, false); err != nil {
			s.Log.Warn("counts of refusals are not on the trail yet", "error", err)
		}
	})
}

func (r *refusals) add(kind refusalKind, c refusalCount) {
	if other, ok := r.counts[kind]; ok {
		c.n, c.first, c.last = c.n+other.n, min(c.first, other.first), max(c.last, other.last)
		if c.entry.Tenant != other.entry.Tenant {
			c.entry.Tenant = ""
		}
		if c.entry.Target != other.entry.Target {
			c.entry.Target = ""
		}
	}
	r.counts[kind] = c
}

// endRefusalPeriod writes the counts. Those that it cannot write join the next period's, unless this is the last.
func (s *Service) endRefusalPeriod(ctx context.Context, last bool) error {
	r := &s.refusals
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	if r.timer != nil {
		r.timer.Stop()
	}
	counts := r.counts
	r.recorded, r.counts, r.timer, r.closed = nil, nil, nil, r.closed || last
	r.mu.Unlock()

	err := s.writeRefusalCounts(ctx, counts)
	if err != nil && !last {
		r.mu.Lock()
		defer r.mu.Unlock()
		s.beginRefusalPeriod()
		for kind, c := range counts {
			r.add(kind, c)
		}
	}
	return err
}

// writeRefusalCounts deletes from counts what it has put on the trail.
func (s *Service) writeRefusalCounts(ctx context.Context, counts map[refusalKind]refusalCount) error {
	for kinds := range slices.Chunk(slices.Collect(maps.Keys(counts)), 100) {
		entries := make([]audit.Entry, len(kinds))
		for i, kind := range kinds {
			c := counts[kind]
			entries[i] = c.entry
			entries[i].Reason = fmt.Sprintf("%d more of this kind, from %s to %s", c.n, c.first, c.last)
			entries[i].Details = map[string]string{"count": strconv.Itoa(c.n)}
		}
		if err := s.DB.Trail.Record(ctx, entries...); err != nil {
			return fmt.Errorf("record counts of refusals: %w", err)
		}
		for _, kind := range kinds {
			delete(counts, kind)
		}
	}
	return nil
}
