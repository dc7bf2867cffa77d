package audit

// FeedPlace is a reader's place in a tenant's feed, which numbers events from 0 in the order of their sealing.
type FeedPlace struct {
	// Position is the number of the next event.
	Position int64
	// Rollbacks is that of the head under which Position was reached. After a restore, later numbers go to other events.
	Rollbacks int64
	// Begun is the sequence of a head. The reader need not be told of the days that this head has purged.
	Begun int64
}
