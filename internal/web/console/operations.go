package console

import (
	"cmp"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

var problemTitles = map[audit.ProblemKind]string{
	audit.ProblemMismatch: "Stored events differ from the ledger", audit.ProblemSealing: "Sealing fails",
	audit.ProblemAnchoring: "Keeping anchors fails", audit.ProblemBuilding: "Building packages fails",
	audit.ProblemClock: "A clock is wrong", audit.ProblemArchive: "The archive does not answer",
	audit.ProblemDelivery: "Sinks and schedules are stopped", audit.ProblemLedgerKey: "Sealing and exports wait for the ledger key",
	audit.ProblemErasure: "An erasure is not complete", audit.ProblemErasureFile: "An erasure in the archive cannot be used",
}

type statusPage struct {
	frame
	audit.Status
	// SealLag and AnchorLag are the longest of any tenant's ledger, in seconds.
	SealLag, AnchorLag float64
	// Unlisted counts the ledgers that are left out of Ledgers.
	Unlisted int64
}

// maxLedgers is how many ledgers the page lists, since it is loaded again every few seconds.
const maxLedgers = 50

func (c *Console) status(v *visit) error {
	status, err := c.service.Status(v.ctx, v.by)
	if err != nil {
		return err
	}
	p := &statusPage{Status: status}
	for _, l := range status.Ledgers {
		p.SealLag, p.AnchorLag = max(p.SealLag, l.LagSeconds), max(p.AnchorLag, l.AnchorLagSeconds)
	}
	if len(p.Ledgers) > maxLedgers {
		slices.SortStableFunc(p.Ledgers, func(a, b audit.LedgerStatus) int {
			return cmp.Or(cmp.Compare(b.Halted, a.Halted), cmp.Compare(b.RefusedBatches, a.RefusedBatches),
				cmp.Compare(max(b.LagSeconds, b.AnchorLagSeconds), max(a.LagSeconds, a.AnchorLagSeconds)))
		})
		p.Ledgers, p.Unlisted = p.Ledgers[:maxLedgers], int64(len(p.Ledgers)-maxLedgers)
	}
	return c.render(v, "status", "Status", p)
}

const outboxPath = "/operations/outbox"

type outboxPage struct {
	frame
	Events   []audit.OutboxEvent
	Statuses []link
	Pager    pager
}

func (c *Console) outbox(v *visit) error {
	status := v.form.Get("status")
	found, err := c.service.Outbox(v.ctx, v.by, audit.OutboxStatus(status), v.paging())
	if err != nil {
		return err
	}
	return c.render(v, "outbox", "Outbox", &outboxPage{
		Events: found.Items, Statuses: statusLinks(outboxPath, status, "pending", "processing", "delivered", "skipped", "dead"),
		Pager: v.pager(outboxPath, only(v.form, "status"), found.NextCursor),
	})
}

type requeuePage struct {
	frame
	Event audit.OutboxEvent
	// Deadline is when a dead event can no longer be requeued.
	Deadline audit.Micros
}

func (c *Console) requeueForm(v *visit) error {
	o, err := c.service.OutboxEvent(v.ctx, v.by, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.render(v, "requeue", "Outbox event", &requeuePage{Event: o, Deadline: audit.MicrosOf(o.DeadAt.UTC().Add(audit.RequeueWindow))})
}

func (c *Console) requeue(v *visit) error {
	if !v.form.Has("agreed") {
		return c.redisplay(v, audit.Errorf(audit.Invalid, "invalid_request", "the requeue is not confirmed").WithHint("tick the box"), c.requeueForm)
	}
	if err := checkMasking(v.form, "reason"); err != nil {
		return c.redisplay(v, err, c.requeueForm)
	}
	if _, err := c.service.Requeue(v.ctx, v.by, v.r.PathValue("id"), v.form.Get("reason")); err != nil {
		return c.redisplay(v, err, c.requeueForm)
	}
	return v.done(outboxPath, "requeued")
}

type keysPage struct {
	frame
	Keys ledger.KeyFile
	PEM  string
}

func (c *Console) keys(v *visit) error {
	keys, err := c.service.KeyFile()
	if err != nil {
		return err
	}
	encoded, err := keys.Encode()
	if err != nil {
		return err
	}
	return c.render(v, "keys", "Public keys", &keysPage{Keys: keys, PEM: string(encoded)})
}
