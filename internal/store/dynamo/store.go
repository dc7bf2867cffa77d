// Package dynamo keeps events in DynamoDB. Everything else stays in Postgres,
// at a cost for each batch. docs/dynamodb.md describes the layout, and how the
// two are kept in step without a shared transaction.
package dynamo

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// Config is what a Store needs.
type Config struct {
	Location Location
	DB       *postgres.External
	Tenants  *postgres.Tenants
	// Archive takes what does not fit into an item.
	Archive audit.Archive
	// Lease is how long a silent writer's batch is left to it. Default: 15 s.
	Lease time.Duration
	// IndexLag is how long the index has to show a sealed event.
	IndexLag time.Duration
	// RevisitPause lies between the two revisits of a day. The default of 15 minutes
	// outlasts the index's lag, and the life of a signed request.
	RevisitPause time.Duration
	// HTTPClient and Log may be nil.
	HTTPClient aws.HTTPClient
	Log        *slog.Logger
}

// Store is the store.EventStore in DynamoDB.
type Store struct {
	Config
	client *Client
}

// Open returns the store. It creates the table unless events have been stored
// before, in which case a missing table is the wrong place or a loss.
func Open(ctx context.Context, c Config) (*Store, error) {
	c.Lease, c.RevisitPause = cmp.Or(c.Lease, 15*time.Second), cmp.Or(c.RevisitPause, 15*time.Minute)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	client, err := Connect(ctx, c.Location, c.HTTPClient)
	if err != nil {
		return nil, err
	}
	used, err := c.DB.HasEvents(ctx)
	if err != nil {
		return nil, err
	}
	if err := client.prepare(ctx, !used); err != nil {
		return nil, err
	}
	return &Store{Config: c, client: client}, nil
}

// extent returns the days of r that may have events, and how many shards each
// may have. The count only rises, so it covers every item written so far.
func (s *Store) extent(ctx context.Context, tenant string, r audit.Range) (days []audit.Day, shards int, err error) {
	if r.Empty() {
		return nil, 0, nil
	}
	if days, err = s.DB.Days(ctx, tenant, r); err != nil || len(days) == 0 {
		return nil, 0, err
	}
	t, err := s.Tenants.Get(ctx, tenant)
	return days, t.Shards, err
}
