package wire

import "exhibit/internal/audit"

// FeedRequest asks for the events that were sealed after a cursor.
type FeedRequest struct {
	Query string
	// Last, if there is no cursor, starts that many events before the end. Without it the feed starts with the oldest.
	Last                             *int
	IncludeDetails, IncludeAddresses bool
	Paging
}

// FeedEvent is an event as the feed and sinks give it.
type FeedEvent struct {
	UID    string `json:"uid" doc:"Unique to the event, and the same each time that it is given."`
	Tenant string `json:"tenant"`
	Event
}

// FeedPage is some of the feed.
type FeedPage struct {
	Events     []FeedEvent `json:"events"`
	NextCursor string      `json:"next_cursor" doc:"Never empty. It can be kept for any time, and used with any query."`
	More       bool        `json:"more" doc:"Whether to ask again at once. A page may be empty and still have more after it."`
	Erased     int64       `json:"erased,omitempty" doc:"How many events are left out because they have been erased."`
	Damaged    int64       `json:"damaged,omitempty" doc:"How many events are left out because their rows are missing or changed."`
}

// SinkRequest asks for a sink.
type SinkRequest struct {
	Kind             audit.SinkKind `json:"kind" doc:"webhook, splunk or otlp."`
	URL              string         `json:"url"`
	Secret           string         `json:"secret,omitempty" doc:"A webhook's signing secret, which is made if it is missing, or the receiver's token."`
	Topic            audit.Topic    `json:"topic,omitempty" doc:"events, the default, or exports for a webhook that tells of each export that is ready or has failed."`
	Query            string         `json:"query,omitempty"`
	Start            string         `json:"start,omitempty" doc:"oldest, the default, sends the events that are stored already; now leaves them out."`
	IncludeDetails   bool           `json:"include_details,omitempty"`
	IncludeAddresses bool           `json:"include_addresses,omitempty"`
}

// SinkChange changes what it names. The sink keeps its place in the feed.
type SinkChange struct {
	URL    *string `json:"url,omitempty" doc:"Needs the secret too, so that nobody can have the stored one sent elsewhere."`
	Secret *string `json:"secret,omitempty" doc:"For a webhook, an empty one has a new one made."`
	Query  *string `json:"query,omitempty"`
	Paused *bool   `json:"paused,omitempty"`
}

// NewSink is a sink that has just been created or changed.
type NewSink struct {
	audit.Sink
	Secret string `json:"secret,omitempty" doc:"Only if the server has just made it. It is never shown again."`
}

// ExportNotice is what a webhook for exports is sent.
type ExportNotice struct {
	// Type is export.ready or export.failed.
	Type      string       `json:"type"`
	Timestamp audit.Micros `json:"timestamp"`
	Export    Export       `json:"export"`
}

// ScheduleRequest asks for an export of each period.
type ScheduleRequest struct {
	Every        audit.Period `json:"every" doc:"day, week, month or quarter."`
	TZ           string       `json:"tz,omitempty"`
	From         string       `json:"from,omitempty" doc:"A date in the first period. By default that is the last whole one."`
	DelayMinutes *int         `json:"delay_minutes,omitempty" doc:"How long after a period's end its export waits for late events; by default 5."`
	Reason       string       `json:"reason"`
	DeliverTo    string       `json:"deliver_to,omitempty" doc:"A bucket or a folder, within the server's --deliver-to."`

	Filter           audit.FilterInput `json:"filter,omitzero"`
	Query            string            `json:"query,omitempty"`
	Format           string            `json:"format,omitempty"`
	IncludeDetails   bool              `json:"include_details,omitempty"`
	IncludeAddresses bool              `json:"include_addresses,omitempty"`
	Recipients       []string          `json:"recipients,omitempty"`
	Columns          []string          `json:"columns,omitempty"`
}

// ExportOf returns the request for the export of one period.
func (r ScheduleRequest) ExportOf(period audit.DaySpan) ExportRequest {
	return ExportRequest{
		From: period.First.String(), To: period.Last.String(), TZ: r.TZ, Reason: r.Reason, Filter: r.Filter, Query: r.Query, Format: r.Format,
		IncludeDetails: r.IncludeDetails, IncludeAddresses: r.IncludeAddresses, Recipients: r.Recipients, Columns: r.Columns, PackageVersion: 2,
	}
}

// ScheduleChange pauses or resumes a schedule.
type ScheduleChange struct {
	Paused *bool `json:"paused"`
}

// FileNameFor returns the name under which a schedule delivers a period's package. Such names sort in order of time.
func (x Export) FileNameFor(period audit.DaySpan) string {
	x.ID = period.First.String() + "-" + x.ID
	return x.FileName()
}
