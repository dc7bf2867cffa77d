package backend

import (
	"context"
	"errors"
)

// eventStoreName identifies the event store that the flags ask for.
func eventStoreName(f Flags) (string, error) {
	if f.EventsURL != "" {
		return "", errors.New("--events-url names no store that this program has")
	}
	return "postgres", nil
}

func (b *Backend) openEvents(context.Context, Flags) error {
	b.Events = b.Store.Events()
	return nil
}
