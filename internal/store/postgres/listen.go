package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Channel names something that a role can be woken for.
type Channel string

// The channels.
const (
	OutboxChannel Channel = "exhibit_outbox"
	SealChannel   Channel = "exhibit_seal"
)

// Listen signals after each notification, and after each reconnection, until
// ctx ends. Signals can be lost, so a listener also polls.
func (s *Store) Listen(ctx context.Context, channel Channel) <-chan struct{} {
	wake := make(chan struct{}, 1)
	go func() {
		for {
			s.listen(ctx, channel, wake)
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
	}()
	return wake
}

// listen returns when its connection fails. The listener's own polling meets
// and reports the same outage.
func (s *Store) listen(ctx context.Context, channel Channel, wake chan<- struct{}) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, err = conn.Exec(ctx, "LISTEN "+string(channel)); err == nil; _, err = conn.WaitForNotification(ctx) {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func notify(ctx context.Context, q querier, channel Channel) error {
	_, err := q.Exec(ctx, "NOTIFY "+string(channel))
	return err
}
