package audit

// Limits on what one tenant may have.
const (
	MaxSinks     = 20
	MaxSchedules = 20
)

// DeliveryState says how a sink or a schedule is doing.
type DeliveryState string

// The values of DeliveryState.
const (
	DeliveryActive  DeliveryState = "active"
	DeliveryPaused  DeliveryState = "paused"
	DeliveryFailing DeliveryState = "failing"
	// DeliveryStopped is the state of all that are not paused while no process runs the delivery role.
	DeliveryStopped DeliveryState = "stopped"
)

// NoDeliveryRole explains DeliveryStopped.
const NoDeliveryRole = "no process has run the role delivery in the last minute, so sinks and schedules wait; add it to the server's --roles"

// Delivery is what sinks and schedules have in common.
type Delivery struct {
	ID        string        `json:"id"`
	Tenant    string        `json:"tenant"`
	CreatedBy string        `json:"created_by"`
	CreatedAt Micros        `json:"created_at"`
	State     DeliveryState `json:"state" doc:"active, paused, failing, or stopped if no process runs the role delivery."`

	Delivered   int64  `json:"delivered" doc:"A sink's events or notices, or a schedule's packages."`
	DeliveredAt Micros `json:"delivered_at,omitempty"`
	Missed      int64  `json:"missed" doc:"The events or periods that it had to pass over. The trail says why."`

	FailingSince Micros `json:"failing_since,omitempty"`
	LastError    string `json:"last_error,omitempty" doc:"It stays after the failure has ended."`
	LastErrorAt  Micros `json:"last_error_at,omitempty"`
}

// SinkKind is the protocol that a sink speaks.
type SinkKind string

// The values of SinkKind.
const (
	SinkWebhook SinkKind = "webhook"
	SinkSplunk  SinkKind = "splunk"
	SinkOTLP    SinkKind = "otlp"
)

// Topic is what a sink sends.
type Topic string

// The values of Topic.
const (
	TopicEvents Topic = "events"
	// TopicExports is a notice of each export that is ready or has failed.
	TopicExports Topic = "exports"
)

// SinkSettings is what may be shown of a sink's settings.
type SinkSettings struct {
	Kind             SinkKind `json:"kind"`
	Topic            Topic    `json:"topic"`
	URL              string   `json:"url" doc:"Masked, and without the values of its parameters."`
	Query            string   `json:"query,omitempty" doc:"Masked, and with fingerprints for addresses."`
	IncludeDetails   bool     `json:"include_details,omitempty"`
	IncludeAddresses bool     `json:"include_addresses,omitempty"`
}

// Sink pushes a tenant's feed, or notices of its exports, to a receiver.
type Sink struct {
	Delivery
	SinkSettings
	Behind     int64   `json:"behind" doc:"The events that it has yet to look at, or the notices that it has yet to send."`
	LagSeconds float64 `json:"lag_seconds" doc:"How long the first of those has waited."`
	Dead       int64   `json:"dead,omitempty" doc:"The notices that it has given up in the last week."`
}

// ScheduleSettings is what may be shown of a schedule's settings.
type ScheduleSettings struct {
	Every        Period `json:"every"`
	TZ           string `json:"tz"`
	DelayMinutes int    `json:"delay_minutes"`
	Reason       string `json:"reason"`
	Query        string `json:"query,omitempty" doc:"Masked, and with fingerprints for addresses."`
	Options
	DeliverTo string `json:"deliver_to,omitempty"`
}

// Schedule requests one export for each period.
type Schedule struct {
	Delivery
	ScheduleSettings
	Period       DaySpan `json:"period" doc:"The dates, in tz, of the period that is next or under way."`
	DueAt        Micros  `json:"due_at" doc:"When that period's export is due."`
	ExportID     string  `json:"export_id,omitempty" doc:"That export, once it is requested."`
	LastExportID string  `json:"last_export_id,omitempty" doc:"The latest export that gave a package."`
}

// SetPeriod makes the period that holds a date the next one.
func (s *Schedule) SetPeriod(date Day) error {
	zone, err := LoadZone(s.TZ)
	if err == nil {
		s.Period = s.Every.Around(date)
		s.DueAt = s.Period.In(zone).To + Micros(s.DelayMinutes)*60e6
	}
	return err
}

// Outcome is how an export ended: with a Result, or with an error.
type Outcome struct {
	Result       *Result `json:"result"`
	ExpiresAt    Micros  `json:"expires_at"`
	Attempts     int     `json:"attempts"`
	ErrorCode    string  `json:"error_code"`
	ErrorMessage string  `json:"error_message"`
}
