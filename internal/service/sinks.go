package service

import (
	"cmp"
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// CreateSink makes a sink. It does not try the receiver.
func (s *Service) CreateSink(ctx context.Context, by audit.Caller, tenant string, r wire.SinkRequest) (wire.NewSink, error) {
	if _, err := s.liveTenant(ctx, by, tenant, audit.Admin); err != nil {
		return wire.NewSink{}, err
	}
	switch r.Topic = cmp.Or(r.Topic, audit.TopicEvents); {
	case r.Topic != audit.TopicEvents && r.Topic != audit.TopicExports:
		return wire.NewSink{}, invalid("%s is %.20q, and must be events or exports", audit.Field("topic"), r.Topic)
	case r.Start != "" && r.Start != "oldest" && r.Start != "now":
		return wire.NewSink{}, invalid("%s is %.20q, and must be oldest or now", audit.Field("start"), r.Start)
	}
	var stored postgres.Sink
	stored.ID, stored.Tenant = postgres.NewID(), tenant
	made, err := s.configureSink(ctx, by, &stored, r)
	if err != nil {
		return wire.NewSink{}, err
	}
	if r.Start != "now" {
		stored.Place.Position = 0
	}
	if err := s.DB.Sinks.Create(ctx, by, stored); err != nil {
		return wire.NewSink{}, err
	}
	stored, err = s.DB.Sinks.Get(ctx, tenant, stored.ID)
	return wire.NewSink{Sink: stored.Sink, Secret: made}, err
}

// configureSink checks r and puts it into the sink, with the feed's end as a new one's place. It returns the secret if it has made one.
func (s *Service) configureSink(ctx context.Context, by audit.Caller, stored *postgres.Sink, r wire.SinkRequest) (made string, err error) {
	if r.Kind == audit.SinkWebhook && r.Secret == "" {
		made = sink.NewSecret()
		r.Secret = made
	}
	if err := receiverOf(r).Check(s.SinkNetworks); err != nil {
		return "", err
	}
	if r.Topic == audit.TopicExports && (r.Kind != audit.SinkWebhook || r.Query != "" || r.IncludeDetails || r.IncludeAddresses) {
		return "", invalid("the %s exports is for a webhook, and takes no query, details or addresses", audit.Field("topic"))
	}
	read, _, err := s.beginFeed(ctx, by, stored.Tenant, searchOf(r))
	if err != nil {
		return "", err
	}
	stored.Place = read.End
	stored.SinkSettings = audit.SinkSettings{
		Kind: r.Kind, Topic: r.Topic, URL: receiverOf(r).Shown(), IncludeDetails: r.IncludeDetails, IncludeAddresses: r.IncludeAddresses,
	}
	if stored.Query, err = s.shownQuery(stored.Tenant, audit.FilterInput{}, r.Query); err != nil {
		return "", err
	}
	stored.Encrypted, err = encrypt(s, stored.Delivery, r)
	return made, err
}

func receiverOf(r wire.SinkRequest) sink.Receiver {
	return sink.Receiver{Kind: r.Kind, URL: r.URL, Secret: r.Secret, Private: r.IncludeDetails || r.IncludeAddresses}
}

func searchOf(r wire.SinkRequest) wire.Search {
	return wire.Search{Query: r.Query, IncludeDetails: r.IncludeDetails, IncludeAddresses: r.IncludeAddresses}
}

// authorizeOne authorises an admin to act on the thing that has an id.
func (s *Service) authorizeOne(ctx context.Context, by audit.Caller, tenant, noun, id string) error {
	_, err := s.authorizedTenant(ctx, by, tenant, audit.Admin)
	return cmp.Or(err, checkID(noun, id))
}

// Sink returns one of the tenant's sinks.
func (s *Service) Sink(ctx context.Context, by audit.Caller, tenant, id string) (audit.Sink, error) {
	if err := s.authorizeOne(ctx, by, tenant, "sink", id); err != nil {
		return audit.Sink{}, err
	}
	stored, err := s.DB.Sinks.Get(ctx, tenant, id)
	return stored.Sink, err
}

// Sinks lists the tenant's sinks, newest first.
func (s *Service) Sinks(ctx context.Context, by audit.Caller, tenant string, p wire.Paging) (wire.Page[audit.Sink], error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return wire.Page[audit.Sink]{}, err
	}
	return listByID(p, func(k audit.Sink) string { return k.ID },
		func(p postgres.Page) ([]audit.Sink, error) { return s.DB.Sinks.List(ctx, tenant, p) })
}

// ChangeSink changes a sink, and has it try its receiver at once if it was failing.
func (s *Service) ChangeSink(ctx context.Context, by audit.Caller, tenant, id string, c wire.SinkChange) (changed wire.NewSink, err error) {
	if err := s.authorizeOne(ctx, by, tenant, "sink", id); err != nil {
		return changed, err
	}
	stored, err := s.DB.Sinks.Get(ctx, tenant, id)
	if err != nil {
		return changed, err
	}
	before := stored.Encrypted
	if c.URL != nil && c.Secret == nil {
		return changed, invalid("a new %s needs the %s too, since the stored one is sent nowhere else", audit.Field("url"), audit.Field("secret")).
			WithHint("for a webhook, an empty secret has a new one made")
	}
	// A sink can be paused even if its settings would no longer be accepted.
	if c.Secret != nil || c.Query != nil {
		r, err := decrypt[wire.SinkRequest](s, stored.Delivery, before)
		if err != nil {
			return changed, err
		}
		r.URL, r.Secret, r.Query = *cmp.Or(c.URL, &r.URL), *cmp.Or(c.Secret, &r.Secret), *cmp.Or(c.Query, &r.Query)
		if changed.Secret, err = s.configureSink(ctx, by, &stored, r); err != nil {
			return wire.NewSink{}, err
		}
	}
	stored.Paused = *cmp.Or(c.Paused, &stored.Paused)
	if err := s.DB.Sinks.Update(ctx, by, stored, before, c.Secret != nil); err != nil {
		return wire.NewSink{}, err
	}
	stored, err = s.DB.Sinks.Get(ctx, tenant, id)
	changed.Sink = stored.Sink
	return changed, err
}

// DeleteSink removes a sink, with its secret and the notices that it has not sent.
func (s *Service) DeleteSink(ctx context.Context, by audit.Caller, tenant, id string) error {
	if err := s.authorizeOne(ctx, by, tenant, "sink", id); err != nil {
		return err
	}
	return s.DB.Sinks.Delete(ctx, by, tenant, id)
}

// OpenSink is a sink with its secret, for the delivery role.
type OpenSink struct {
	sink.Receiver
	Topic audit.Topic
	Place audit.FeedPlace

	by     audit.Caller
	search wire.Search
}

// OpenSink decrypts the sink whose turn it is.
func (s *Service) OpenSink(ctx context.Context, t postgres.Turn) (*OpenSink, error) {
	stored, err := s.DB.Sinks.Get(ctx, t.Tenant, t.ID)
	if err != nil {
		return nil, err
	}
	r, err := decrypt[wire.SinkRequest](s, stored.Delivery, stored.Encrypted)
	return &OpenSink{
		Receiver: receiverOf(r), Topic: r.Topic, Place: stored.Place,
		by: audit.Caller{ID: "sink:" + t.ID, Role: audit.Admin, Tenant: t.Tenant}, search: searchOf(r),
	}, err
}

// SinkPage is a page of the feed as a sink sends it. Events and Entries are in step.
type SinkPage struct {
	feed.Page
	Events []wire.FeedEvent
	// End is the feed's end when the page was read.
	End audit.FeedPlace
}

// ReadSink returns a sink's next events, or *feed.Overtaken. The tenant's settings must
// still allow what it reads. The trail has the sink, and gets no entry for each page.
func (s *Service) ReadSink(ctx context.Context, k *OpenSink, limit int) (page SinkPage, err error) {
	read, sel, err := s.beginFeed(ctx, k.by, k.by.Tenant, k.search)
	if err != nil {
		return page, err
	}
	read.From, read.Limit, page.End = k.Place, limit, read.End
	if page.Page, err = s.FeedReader.Read(ctx, read); err == nil {
		page.Events, err = s.presentFeed(ctx, sel, page.Entries)
	}
	return page, err
}

// Notice returns the message of an outbox event for a sink. It shows the export as it ended, whatever has become of it since.
func (s *Service) Notice(ctx context.Context, o audit.OutboxEvent) (wire.ExportNotice, error) {
	x, err := s.DB.Exports.Get(ctx, o.Tenant, o.ExportID)
	ended := audit.Export{
		ID: x.ID, ExportSpec: x.ExportSpec, Status: audit.ExportFailed, RequestedBy: x.RequestedBy, RequesterID: x.RequesterID, RequestedAt: x.RequestedAt,
		FinishedAt: o.CreatedAt, ExpiresAt: o.Outcome.ExpiresAt, ErrorCode: o.Outcome.ErrorCode, ErrorMessage: o.Outcome.ErrorMessage,
		Attempts: o.Outcome.Attempts, History: []audit.Change{}, Downloads: []audit.Download{},
	}
	if o.Outcome.Result != nil {
		ended.Status, ended.Result = audit.ExportReady, *o.Outcome.Result
		ended.Progress = audit.Progress{Done: ended.RecordCount, Total: ended.RecordCount}
	}
	return wire.ExportNotice{Type: "export." + string(ended.Status), Timestamp: o.CreatedAt, Export: showExport(ended)}, err
}
