package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/ledger"
	"exhibit/internal/service"
	"exhibit/internal/store/postgres"
)

const (
	// A turn's pages grow from firstPage, so that a sink which is down reads and holds little.
	firstPage   = 256
	largestPage = ledger.MaxSegmentLeaves
	// maxRetryAfter bounds the pause that a receiver can ask for.
	maxRetryAfter = 10 * time.Minute
)

func (d *Delivery) sinkTurn(ctx context.Context, t turn) (wait time.Duration, err error) {
	k, err := d.Service.OpenSink(ctx, t.Turn)
	if err != nil {
		return 0, err
	}
	if k.Topic == audit.TopicExports {
		err = d.sendNotices(ctx, t, k)
	} else {
		err = (&pusher{Delivery: d, turn: t, sink: k, batch: sink.MaxEvents}).run(ctx)
	}
	if f, ok := errors.AsType[*sink.Failure](err); ok {
		wait = min(f.RetryAfter, maxRetryAfter)
	}
	return wait, err
}

// pusher is one turn of a sink that sends events. Its place is saved after each request that
// the receiver has taken, so a crash sends at most that request's events again.
type pusher struct {
	*Delivery
	turn turn
	sink *service.OpenSink
	// batch bounds a request's events. It falls when the receiver finds one too large.
	batch int
}

func (p *pusher) run(ctx context.Context) error {
	for limit := firstPage; ; limit = min(8*limit, largestPage) {
		page, err := p.Service.ReadSink(ctx, p.sink, limit)
		if overtaken, ok := errors.AsType[*feed.Overtaken](err); ok {
			page.More, err = true, p.advance(ctx, overtaken.Next, -1, postgres.Tally{Missed: overtaken.Events, Why: audit.Errorf(audit.Gone, "cursor_overtaken",
				"retention purged %d events before the sink could look at them", overtaken.Events)})
		} else if err == nil {
			err = p.push(ctx, page)
		}
		if err != nil || !page.More || p.turn.over() {
			return err
		}
	}
}

// push sends a page, or as much of it as the turn has time for.
func (p *pusher) push(ctx context.Context, page service.SinkPage) error {
	var counted int64
	passed := func(damaged int64) (tally postgres.Tally) {
		if tally.Missed, counted = damaged-counted, damaged; tally.Missed > 0 {
			tally.Why = audit.Errorf(audit.Conflict, audit.CodeLedgerMismatch, "%d events were left out because their rows are missing or changed", tally.Missed)
		}
		return tally
	}
	for sent := 0; sent < len(page.Events); {
		if sent > 0 && p.turn.over() {
			return nil
		}
		receipt, err := p.Client.Send(ctx, p.sink.Receiver, p.turn.ID, page.Events[sent:min(sent+p.batch, len(page.Events))])
		if f, ok := errors.AsType[*sink.Failure](err); ok && f.Status == http.StatusRequestEntityTooLarge && receipt.Sent > 1 {
			p.batch = receipt.Sent / 2
			continue
		}
		if err != nil {
			return err
		}
		first, last := &page.Entries[sent], &page.Entries[sent+receipt.Sent-1]
		place, tally := page.Next, passed(last.Damaged)
		place.Position, sent = last.Number+1, sent+receipt.Sent
		tally.Delivered, tally.Missed = int64(receipt.Sent)-receipt.Dropped, tally.Missed+receipt.Dropped
		if receipt.Dropped > 0 {
			tally.Why = audit.Errorf(audit.Invalid, "dropped_by_receiver", "the receiver dropped %d of the %d events from %s to %s",
				receipt.Dropped, receipt.Sent, first.UID(), last.UID())
			tally.Said = receipt.Said
		}
		if err := p.advance(ctx, place, -1, tally); err != nil {
			return err
		}
	}
	caughtUp := int64(-1)
	if page.Next.Position >= page.End.Position {
		caughtUp = page.End.Begun
	}
	return p.advance(ctx, page.Next, caughtUp, passed(page.Damaged))
}

func (p *pusher) advance(ctx context.Context, to audit.FeedPlace, caughtUp int64, tally postgres.Tally) error {
	if err := p.Service.DB.Sinks.Advance(ctx, p.turn.Turn, to, caughtUp, tally); err != nil {
		return err
	}
	p.sink.Place = to
	p.turn.alive()
	p.events.WithLabelValues("delivered").Add(float64(tally.Delivered))
	p.events.WithLabelValues("missed").Add(float64(tally.Missed))
	return nil
}

// sendNotices delivers a sink's outbox events, until one fails.
func (d *Delivery) sendNotices(ctx context.Context, t turn, k *service.OpenSink) error {
	db := d.Service.DB
	for !t.over() {
		// The turn's lease keeps others from the event, so its own claim need not outlast the request.
		claimed, err := db.Outbox.ClaimNotice(ctx, t.ID, d.Pause)
		if err != nil || len(claimed) == 0 {
			return err
		}
		o := claimed[0]
		if err := d.sendNotice(ctx, k, o); err != nil {
			return errors.Join(err, d.postpone(ctx, o, err))
		}
		d.notices.WithLabelValues("delivered").Inc()
		if err := errors.Join(db.Outbox.Delivered(ctx, o), db.Sinks.CountNotice(ctx, t.Turn)); err != nil {
			return err
		}
		t.alive()
	}
	return nil
}

func (d *Delivery) sendNotice(ctx context.Context, k *service.OpenSink, o audit.OutboxEvent) error {
	notice, err := d.Service.Notice(ctx, o)
	if err != nil {
		return err
	}
	message, err := json.Marshal(notice)
	if err != nil {
		return err
	}
	return d.Client.Notify(ctx, k.Receiver, o.ID, message)
}

// postpone puts a notice behind the sink's others. The pause before the next attempt is the sink's.
func (d *Delivery) postpone(ctx context.Context, o audit.OutboxEvent, cause error) error {
	dead, err := d.Service.DB.Outbox.Undelivered(ctx, o, explain(cause), 0, d.Window)
	if dead {
		d.notices.WithLabelValues("dead").Inc()
		d.Log.Warn("a notice is dead; requeue its outbox event within 24 hours", "outbox", o.ID, "sink", o.SinkID, "export", o.ExportID, "error", cause)
	} else if err == nil {
		d.notices.WithLabelValues("failed").Inc()
	}
	return err
}
