package feed_test

import (
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/install/installtest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

func TestEventIsLeftOutOnceErasedThoughItsDaysErasuresAreCached(t *testing.T) {
	t.Parallel()
	in, noon := installtest.New(t), installtest.Noon(1)
	left := []audit.Micros{noon, noon + 1, noon + 2}
	in.Send(1, left...)
	in.Seal()
	reader := feed.NewReader(feed.Config{DB: in.DB.Feed, Ledgers: in.DB.Ledgers, Sealed: in.Backend.Ledger(), Events: in.Events, KeyFile: in.Keys.KeyFile})
	end, err := in.DB.Feed.End(t.Context(), installtest.Tenant)
	test.Must(t, err)

	for erased := int64(1); erased <= 2; erased++ {
		in.BeginErasure(left[0])
		left = left[1:]
		page, err := reader.Read(t.Context(), feed.Request{Query: audit.Query{Tenant: installtest.Tenant}, End: end, Limit: 10, ScanTime: time.Hour})
		test.Must(t, err)
		var got []audit.Micros
		for _, entry := range page.Entries {
			got = append(got, entry.Time)
		}
		if !slices.Equal(got, left) || page.Erased != erased || page.Damaged != 0 {
			t.Errorf("after erasure %d the feed has the events of %v, %d erased and %d damaged; want those of %v", erased, got, page.Erased, page.Damaged, left)
		}
	}
}
