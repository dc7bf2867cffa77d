package console

import (
	"fmt"
	"net/url"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

type retentionPage struct {
	frame
	Retention audit.Retention
	Holds     []audit.Hold
	Pager     pager
}

func (c *Console) retention(v *visit) error {
	r, err := c.service.Retention(v.ctx, v.by, v.tenant, nil)
	if err != nil {
		return err
	}
	holds, err := c.service.Holds(v.ctx, v.by, v.tenant, v.form.Has("released"), v.paging())
	if err != nil {
		return err
	}
	return c.render(v, "retention", "Retention", &retentionPage{
		Retention: r, Holds: holds.Items,
		Pager: v.pager(v.frame.Base()+"/retention", only(v.form, "released"), holds.NextCursor),
	})
}

// setRetention asks before it lowers retention, and asks again if more events
// would be deleted than the operator agreed to.
func (c *Console) setRetention(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Operator); err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	days, err := wholeNumber(v.form, "retention_days")
	if err != nil {
		return c.redisplay(v, err, c.retention)
	}
	if *days != 0 && (tenant.RetentionDays == 0 || *days < tenant.RetentionDays) {
		would, err := c.service.Retention(v.ctx, v.by, v.tenant, days)
		if err != nil {
			return c.redisplay(v, err, c.retention)
		}
		if !v.agreedTo(would) {
			return c.askToLower(v, would)
		}
	}
	if _, err := c.service.SetTenant(v.ctx, v.by, v.tenant, wire.TenantSettings{RetentionDays: days}); err != nil {
		return c.redisplay(v, err, c.retention)
	}
	return v.done(v.frame.Base()+"/retention", "retention")
}

func (c *Console) askToLower(v *visit, would audit.Retention) error {
	life := count(int64(would.RetentionDays), "day")
	q := v.askToDelete("Lower retention", would)
	q.Fields.Set("retention_days", strconv.Itoa(would.RetentionDays))
	q.Lines = append(q.Lines, fmt.Sprintf("From now on, events older than %s are deleted, and refused on arrival.", life))
	return c.confirm(v, fmt.Sprintf("Lower the retention of %s to %s?", v.tenant, life), q)
}

// askToDelete returns a question that says what retention would do after a change.
func (v *visit) askToDelete(change string, would audit.Retention) question {
	doomed := audit.EventsOf(would.ToPurge())
	q := question{Fields: url.Values{"agreed": {strconv.FormatInt(doomed, 10)}}, Button: change, Back: v.frame.Base() + "/retention"}
	if doomed == 0 {
		q.Lines = append(q.Lines, "No event is due for deletion now.")
	} else {
		q.Lines = append(q.Lines, fmt.Sprintf("Maintenance will delete %s, of %s (UTC). They cannot be brought back.",
			count(doomed, "event"), audit.SpansOf(would.ToPurge())))
		q.Button += " and delete " + count(doomed, "event")
	}
	if pinned := audit.EventsOf(would.Pinned); pinned > 0 {
		q.Lines = append(q.Lines, fmt.Sprintf("That includes %s that will go once the exports in progress have ended.", count(pinned, "event")))
	}
	if held := audit.EventsOf(would.Held); held > 0 {
		q.Lines = append(q.Lines, fmt.Sprintf("Legal holds keep another %s until they are released.", count(held, "event")))
	}
	return q
}

// agreedTo reports whether the form answers a question that named at least as many events as would now go.
func (v *visit) agreedTo(would audit.Retention) bool {
	agreed, err := strconv.ParseInt(v.form.Get("agreed"), 10, 64)
	return err == nil && agreed >= audit.EventsOf(would.ToPurge())
}

func (c *Console) placeHold(v *visit) error {
	if err := checkMasking(v.form, "reason"); err != nil {
		return c.redisplay(v, err, c.retention)
	}
	hold, err := c.service.PlaceHold(v.ctx, v.by, v.tenant, wire.HoldRequest{
		From: v.form.Get("from"), To: v.form.Get("to"), TZ: v.form.Get("tz"), Reason: v.form.Get("reason"), Protected: v.form.Has("protected"),
	})
	if err != nil {
		return c.redisplay(v, err, c.retention)
	}
	if len(hold.Purged) > 0 {
		return v.done(v.frame.Base()+"/retention", "held-rest")
	}
	return v.done(v.frame.Base()+"/retention", "held")
}

// releaseHold asks first, as setRetention does.
func (c *Console) releaseHold(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Admin); err != nil {
		return err
	}
	id := v.r.PathValue("id")
	would, err := c.service.PreviewRelease(v.ctx, v.by, v.tenant, id)
	if err == nil && !v.agreedTo(would) {
		q := v.askToDelete("Release hold", would)
		q.Lines, q.Fields["about"] = append(v.form["about"], q.Lines...), v.form["about"]
		return c.confirm(v, "Release this hold?", q)
	}
	if err == nil {
		err = c.service.ReleaseHold(v.ctx, v.by, v.tenant, id)
	}
	if err != nil {
		return c.redisplay(v, err, c.retention)
	}
	return v.done(v.frame.Base()+"/retention", "released")
}
