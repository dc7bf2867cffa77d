package install

import (
	"context"
	"fmt"

	"exhibit/internal/store"
	"exhibit/internal/store/dynamo"
)

// eventStoreName identifies the event store that the flags ask for. It leaves
// out how a table is reached, which may change.
func eventStoreName(f Flags) (string, error) {
	if f.EventsURL == "" {
		return "postgres", nil
	}
	l, err := dynamo.ParseURL(f.EventsURL, f.FIPS)
	if err != nil {
		return "", fmt.Errorf("--events-url: %w", err)
	}
	return dynamo.Scheme + l.Table, nil
}

func (b *Backend) openEvents(ctx context.Context, f Flags) error {
	router := store.Router{Trail: b.DB.Events, Tenants: b.DB.Events}
	if f.EventsURL != "" {
		l, err := dynamo.ParseURL(f.EventsURL, f.FIPS)
		if err == nil {
			b.Dynamo, err = dynamo.Open(ctx, dynamo.Config{
				Location: l, DB: b.DB.External, Tenants: b.DB.Tenants, Archive: b.Archive,
				Lease: b.options.Lease, IndexLag: b.options.IndexLag, Log: b.options.Log,
			})
		}
		if err != nil {
			return fmt.Errorf("--events-url: %w", err)
		}
		router.Tenants = b.Dynamo
	}
	b.Events = router
	return nil
}
