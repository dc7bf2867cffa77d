package intake

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// batch gathers the events of one request, and the reasons to refuse it.
type batch struct {
	keyring *redact.Keyring
	tenant  string
	// events has a place for every event; a refused one leaves its place empty.
	events  []audit.Event
	refused []audit.EventError
	// text is the JSON that the events came from, if any, and starts their offsets in it.
	text   string
	starts []int
	random []byte // not yet used as salt
}

func tooManyEvents() error {
	return audit.Errorf(audit.TooLarge, "too_many_events", "a request may hold at most %d events", audit.MaxRequestEvents).
		WithHint("send them in several requests, or use `exhibit import`")
}

// add prepares an event, unless it has been refused already.
func (b *batch) add(s *audit.Submission, refusal *audit.EventError) {
	b.events = append(b.events, audit.Event{})
	index := len(b.events) - 1
	if refusal == nil {
		e := &b.events[index]
		if len(b.random) == 0 {
			b.random = make([]byte, len(e.Salt)*min(cap(b.events)-index, 256))
			rand.Read(b.random)
		}
		b.random = b.random[copy(e.Salt[:], b.random):]
		refusal = b.keyring.FillEvent(b.tenant, s, e)
	}
	if refusal != nil {
		refusal.Index = index
		b.refused = append(b.refused, *refusal)
	}
}

// addJSON adds the events of one object, an array, or JSON lines.
func (b *batch) addJSON(body []byte) error {
	d := newDecoder(body)
	if d.next() == len(d.text) {
		return audit.Errorf(audit.Malformed, "empty_body", "the request holds no events").
			WithHint("send one JSON object, an array of them, or one object a line")
	}
	b.text = d.text
	b.events = make([]audit.Event, 0, min(max(strings.Count(d.text, `"action"`), 1), audit.MaxRequestEvents))
	array := d.dec.PeekKind() == '['
	if array {
		if _, err := d.dec.ReadToken(); err != nil {
			return err
		}
	}
	// What follows a broken line is read twice, which must not go on for ever.
	budget := 2 * len(d.text)
	for {
		if array && d.dec.PeekKind() == ']' {
			if _, err := d.dec.ReadToken(); err != nil {
				return err
			}
			if d.next() < len(d.text) {
				b.starts = append(b.starts, d.next())
				b.add(nil, audit.InvalidEvent("", "more follows the array; send one array, or one object a line"))
			}
			return nil
		}
		start := d.next()
		if !array && start == len(d.text) {
			return nil
		}
		if len(b.events) == audit.MaxRequestEvents {
			return tooManyEvents()
		}
		b.starts = append(b.starts, start)
		var s audit.Submission
		refusal, err := d.event(&s)
		if err == nil {
			b.add(&s, refusal)
			continue
		}
		b.add(nil, notJSON(err))
		budget -= d.failedAt(err) - start
		line := strings.Index(d.text[start:], "\n{")
		if array || line < 0 || budget < 0 {
			return nil
		}
		d.restart(start + line)
	}
}

// refusal returns the error that lists the refused events, and also those that
// err refuses. An err that names no events is returned as it is.
func (b *batch) refusal(err error) error {
	others := refusedEvents(err)
	if err != nil && len(others) == 0 {
		return err
	}
	refused := slices.Concat(b.refused, others)
	slices.SortStableFunc(refused, func(a, b audit.EventError) int { return cmp.Compare(a.Index, b.Index) })
	refused = slices.CompactFunc(refused, func(a, b audit.EventError) bool { return a.Index == b.Index })
	if b.starts != nil {
		line, counted := 1, 0
		for i := range refused {
			start := b.starts[refused[i].Index]
			line += strings.Count(b.text[counted:start], "\n")
			refused[i].Line, counted = line, start
		}
	}
	return audit.RefuseEvents(refused)
}
