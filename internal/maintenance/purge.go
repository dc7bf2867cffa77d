package maintenance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/store/postgres"
)

const (
	// sealerWait is how long a pass waits for a sealer that does nothing for it.
	sealerWait = 30 * time.Second
	// stragglerWait is how long deleting waits for the other tenants' tombstones, with
	// which a day's whole partition could be dropped.
	stragglerWait = time.Second
)

// due lists the open days before each tenant's watermark that no hold keeps.
func (p *pass) due(ctx context.Context) (days []audit.PurgedDay, err error) {
	tenants, err := p.Retention.Overdue(ctx, p.report.StartedAt)
	if err != nil {
		return nil, err
	}
	for _, t := range tenants {
		r, err := p.Retention.Preview(ctx, audit.System("maintenance"), t)
		if err != nil {
			return nil, err
		}
		for _, d := range r.Due {
			if d.Day < t.Horizon(p.report.StartedAt).Day() { // the clock may have jumped since it was checked
				days = append(days, audit.PurgedDay{Tenant: t.Name, DayCount: d})
			}
		}
	}
	return days, nil
}

func (p *pass) listDue(ctx context.Context) error {
	begun, err := p.Retention.Purging(ctx)
	if err != nil {
		return err
	}
	for _, d := range begun {
		p.count(d.PurgedDay)
	}
	due, err := p.due(ctx)
	for _, d := range due {
		p.count(d)
	}
	return err
}

func (p *pass) count(d audit.PurgedDay) {
	p.report.DaysPurged++
	p.report.EventsPurged += d.Events
	p.report.Purged = append(p.report.Purged, d)
}

// purge closes the days that are due, has the sealer tombstone them, and only then deletes
// their events. All tenants go through that side by side, so none waits for another's seal.
func (p *pass) purge(ctx context.Context) error {
	due, err := p.due(ctx)
	g := &purging{
		pass: p, errs: []error{err},
		toClose: map[string][]audit.Day{}, asked: map[string]postgres.SealRequest{}, tried: map[audit.PurgedDay]bool{}, moved: time.Now(),
	}
	for _, d := range due {
		g.toClose[d.Tenant] = append(g.toClose[d.Tenant], d.Day)
	}
	err = g.run(ctx)
	return errors.Join(append(g.errs, err)...)
}

// purging is the state of one pass's purge.
type purging struct {
	*pass
	// toClose has the due days of the tenants whose ledger a sealer has yet to check, and asked the requests for that.
	toClose map[string][]audit.Day
	asked   map[string]postgres.SealRequest
	tried   map[audit.PurgedDay]bool
	// moved is when the last step was made, and errs has what went wrong with single tenants.
	moved time.Time
	errs  []error
}

func (g *purging) run(ctx context.Context) error {
	for waitingBefore := 0; ; {
		if err := g.closeChecked(ctx); err != nil {
			return err
		}
		listing := time.Now()
		days, err := g.Retention.Purging(ctx)
		pause := max(50*time.Millisecond, 4*time.Since(listing))
		if err != nil {
			return err
		}
		waiting := slices.DeleteFunc(slices.Clone(days), func(d postgres.Purging) bool { return d.Tombstoned || g.tried[d.PurgedDay] })
		if len(waiting) < waitingBefore {
			g.moved = time.Now()
		}
		waitingBefore = len(waiting)
		finished := len(g.toClose) == 0 && len(waiting) == 0
		if finished || time.Since(g.moved) > stragglerWait {
			g.deleteTombstoned(ctx, days)
		}
		switch {
		case finished:
			return ctx.Err()
		case time.Since(g.moved) < sealerWait:
			_ = retry.Sleep(ctx, pause) // the next read reports that ctx has ended
		case g.Ledgers.KeyIsDown(ctx):
			return audit.ErrLedgerKeyUnavailable
		case len(waiting) > 0:
			return audit.Errorf(audit.Unavailable, "no_tombstone",
				"no sealer has signed the tombstones of %s; check that one runs and is not halted", waiting[0].Tenant)
		default:
			return audit.Errorf(audit.Unavailable, "no_sealer",
				"no sealer has signed a head for %s; check that one runs and reaches the archive", slices.Min(slices.Collect(maps.Keys(g.toClose))))
		}
	}
}

// closeChecked closes the days of each tenant whose ledger a sealer has checked since this pass asked
// for that. Closing cannot be undone, and a database restored from a backup may have lost a hold.
func (g *purging) closeChecked(ctx context.Context) error {
	if len(g.toClose) == 0 {
		return nil
	}
	if len(g.asked) < len(g.toClose) {
		unasked := slices.DeleteFunc(slices.Collect(maps.Keys(g.toClose)), func(tenant string) bool { return g.asked[tenant] != 0 })
		asked, err := g.Ledgers.AskForSeals(ctx, unasked)
		if err != nil {
			return err
		}
		maps.Copy(g.asked, asked)
	}
	answers, err := g.Ledgers.Answers(ctx, g.asked)
	if err != nil {
		return err
	}
	for i := 0; i < len(answers) && ctx.Err() == nil; i++ {
		a := answers[i]
		days := g.toClose[a.Tenant]
		if a.Halted != "" {
			days = nil
			g.errs = append(g.errs, audit.Errorf(audit.Conflict, audit.CodeLedgerHalted, "nothing of %s is purged while its sealing is halted", a.Tenant))
		}
		for _, day := range days {
			if _, err := g.Retention.CloseDay(ctx, g.by, a.Tenant, day); err != nil {
				g.errs = append(g.errs, err)
				break
			}
		}
		delete(g.toClose, a.Tenant)
		delete(g.asked, a.Tenant)
		g.moved = time.Now()
	}
	return nil
}

func (g *purging) deleteTombstoned(ctx context.Context, days []postgres.Purging) {
	for _, d := range days {
		if d.Tombstoned && !g.tried[d.PurgedDay] && ctx.Err() == nil {
			g.tried[d.PurgedDay] = true
			g.errs = append(g.errs, g.deleteDay(ctx, d.PurgedDay))
			g.moved = time.Now()
		}
	}
}

// deleteDay pauses between chunks for as long as each took, so that it leaves
// the store at least half its time.
func (p *pass) deleteDay(ctx context.Context, d audit.PurgedDay) error {
	for {
		started := time.Now()
		done, err := p.Events.Purge(ctx, d.Tenant, d.Day)
		if err != nil {
			return err
		}
		if done {
			break
		}
		if err := retry.Sleep(ctx, time.Since(started)); err != nil {
			return err
		}
	}
	if err := p.Retention.FinishPurge(ctx, d.Tenant, d.Day); err != nil {
		return err
	}
	p.count(d)
	return nil
}
