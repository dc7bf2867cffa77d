package console

import (
	"slices"

	"exhibit/internal/wire"
)

type feedPage struct {
	frame
	// Events are the latest that were sealed, the newest first.
	Events []wire.FeedEvent
	// Live is false where each update would add to the trail.
	Live bool
}

func (c *Console) feed(v *visit) error {
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	page, err := c.service.Feed(v.ctx, v.by, v.tenant, wire.FeedRequest{Last: new(listLimit), Paging: wire.Paging{Limit: listLimit}})
	if err != nil {
		return err
	}
	slices.Reverse(page.Events)
	return c.render(v, "feed", "Feed", &feedPage{Events: page.Events, Live: !tenant.RecordSearches})
}
