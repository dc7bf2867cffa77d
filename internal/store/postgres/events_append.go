package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Events is the event store in Postgres. It always holds the trail.
type Events struct{ catalog }

// Append implements store.EventStore.
func (s *Events) Append(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	return s.AppendCompared(ctx, tenant, events, nil)
}

// AppendCompared implements store.HotStore.
func (s *Events) AppendCompared(ctx context.Context, tenant string, events []audit.Event, compared audit.Compared) ([]bool, error) {
	days := daysOf(events)
	if len(days) > maxPartitions {
		// It takes several transactions, so refuse before the first.
		a, err := readAdmission(ctx, s.events, tenant, days)
		if err == nil {
			err = a.admit(events, compared)
		}
		if err != nil {
			return nil, wrap("store events", err)
		}
	}
	stored := make([]bool, len(events))
	for part := range slices.Chunk(days, maxPartitions) {
		if err := s.appendDays(ctx, tenant, events, part, compared, stored); err != nil {
			if len(days) > maxPartitions && (audit.CodeOf(err) != "" || errors.Is(err, audit.ErrNotCompared)) {
				// A refusal would promise that nothing was stored.
				return nil, retentionChanged()
			}
			return nil, wrap("store events", err)
		}
	}
	return stored, nil
}

// appendDays stores those events that fall on the days, in one transaction.
func (s *Events) appendDays(ctx context.Context, tenant string, events []audit.Event, days []audit.Day, compared audit.Compared, stored []bool) error {
	rows := make([]*audit.Event, 0, len(events))
	for i := range events {
		if day := events[i].Time.Day(); days[0] <= day && day <= days[len(days)-1] {
			events[i].Position = uint32(i)
			rows = append(rows, &events[i])
		}
	}
	// One order for all writers, so that overlapping resends cannot deadlock.
	slices.SortFunc(rows, func(a, b *audit.Event) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return cmp.Or(bytes.Compare(a.Identity, b.Identity), cmp.Compare(a.Position, b.Position))
	})

	for attempt := 0; ; attempt++ {
		var a admission
		var inserted []*audit.Event
		err := retryTx(ctx, s.events, pgx.TxOptions{}, func(tx pgx.Tx) (err error) {
			if a, err = lockDays(ctx, tx, tenant, days); err != nil {
				return err
			}
			if err := a.admit(events, compared); err != nil {
				return err
			}
			if a.unregistered != nil {
				return errUnregistered
			}
			if err := s.keepAddresses(ctx, tx, a.tenant, events, days); err != nil {
				return err
			}
			inserted, err = s.insertEvents(ctx, tx, tenant, a.now, rows)
			return err
		})
		switch {
		case err == nil:
			for _, event := range inserted {
				stored[event.Position] = true
			}
			return nil
		case attempt == 5:
			return err
		case sqlState(err) == undefinedTable: // someone has dropped a partition; the ledger shows what that cost
			a.unregistered = days
			fallthrough
		case errors.Is(err, errUnregistered):
			for _, day := range a.unregistered {
				if err := s.registerDay(ctx, tenant, day); err != nil {
					return err
				}
			}
		case sqlState(err) != uniqueViolation: // two batches of one microsecond collide
			return err
		}
	}
}

var (
	textNames   = audit.TextColumns()
	textColumns = strings.Join(textNames[:], ", ")
)

var insertColumns = func() string {
	arrays := "$3::timestamptz[], $4::int[], $5::bytea[], $6::bytea[], $7::bytea[], $8::text[]"
	for i := range textNames {
		arrays += fmt.Sprintf(", $%d::text[]", 9+i)
	}
	// In the select list, unlike in FROM, unnest streams its rows.
	return ` (tenant, received_at, time, position, commitment, salt, identity, details, ` + textColumns + `)
		SELECT $1, $2, unnest(` + strings.ReplaceAll(arrays, ", ", "), unnest(") + `)
		ON CONFLICT (tenant, time, identity) WHERE identity IS NOT NULL DO NOTHING
		RETURNING position`
}()

// statementBytes bounds the text of one INSERT, which is copied several times
// on its way to the server.
const statementBytes = 1 << 20

// fitStatement returns how many of the events, at least one and all of one day, go into the next INSERT.
func fitStatement(events []*audit.Event) (n int) {
	for size := 0; n < len(events) && size < statementBytes && events[n].Time.Day() == events[0].Time.Day(); n++ {
		size += events[n].Size()
	}
	return n
}

// insertEvents stores the events that are no duplicates, with their leaves for
// the sealer, and returns them.
func (s *conn) insertEvents(ctx context.Context, tx pgx.Tx, tenant string, received audit.Micros, events []*audit.Event) ([]*audit.Event, error) {
	for _, e := range events {
		e.ReceivedAt = received
	}
	var positions []int32
	for rest := events; len(rest) > 0; {
		n := fitStatement(rest)
		part, err := collect(ctx, tx, scanOne[int32], `INSERT INTO `+tableOf(tenant, rest[0].Time.Day())+insertColumns, insertArgs(tenant, received, rest[:n])...)
		if err != nil {
			return nil, err
		}
		positions, rest = append(positions, part...), rest[n:]
	}
	// Rows come back in the order in which they were sent.
	inserted := make([]*audit.Event, 0, len(positions))
	leaves := make([]ledger.Leaf, 0, len(positions))
	for _, e := range events {
		if len(inserted) < len(positions) && int32(e.Position) == positions[len(inserted)] {
			inserted = append(inserted, e)
			leaves = append(leaves, ledger.LeafOf(tenant, e))
		}
	}
	if len(inserted) != len(positions) {
		return nil, errors.New("the database returned the inserted rows in another order")
	}
	return inserted, s.insertBatches(ctx, tx, tenant, leaves)
}
