package console

import (
	"net/url"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

type sinksPage struct {
	frame
	Sinks    []audit.Sink
	Settings audit.Tenant
}

func (c *Console) sinks(v *visit) error {
	found, err := c.service.Sinks(v.ctx, v.by, v.tenant, wire.Paging{Limit: audit.MaxSinks})
	if err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	return c.render(v, "sinks", "Sinks", &sinksPage{Sinks: found.Items, Settings: tenant})
}

func (c *Console) createSink(v *visit) error {
	r := wire.SinkRequest{
		Kind: audit.SinkKind(v.form.Get("kind")), URL: strings.TrimSpace(v.form.Get("url")), Secret: strings.TrimSpace(v.form.Get("secret")),
		Topic: audit.Topic(v.form.Get("topic")), Query: v.form.Get("q"), Start: v.form.Get("start"),
		IncludeDetails: v.form.Has("include_details"), IncludeAddresses: v.form.Has("include_addresses"),
	}
	made, err := c.service.CreateSink(v.ctx, v.by, v.tenant, r)
	if err != nil {
		return c.redisplay(v, err, c.sinks)
	}
	return c.sinkSaved(v, made)
}

type sinkPage struct {
	frame
	// Sink has a secret only if this very request made it.
	Sink wire.NewSink
}

func (c *Console) sink(v *visit) error {
	found, err := c.service.Sink(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.render(v, "sink", "Sink", &sinkPage{Sink: wire.NewSink{Sink: found}})
}

func (c *Console) sinkSaved(v *visit, saved wire.NewSink) error {
	path := v.frame.Base() + "/sinks/" + saved.ID
	if saved.Secret == "" {
		return v.done(path, "sink")
	}
	v.form, v.frame.FormPage = url.Values{}, path
	return c.render(v, "sink", "Sink", &sinkPage{Sink: saved})
}

// changeSink takes each of the sink page's forms, and changes what that form has.
func (c *Console) changeSink(v *visit) error {
	var change wire.SinkChange
	if address := strings.TrimSpace(v.form.Get("url")); address != "" {
		change.URL = &address
	}
	if v.form.Has("secret") {
		change.Secret = new(strings.TrimSpace(v.form.Get("secret")))
	}
	if v.form.Has("all") {
		change.Query = new("")
	} else if strings.TrimSpace(v.form.Get("q")) != "" {
		change.Query = new(v.form.Get("q"))
	}
	if v.form.Has("paused") {
		change.Paused = new(v.form.Get("paused") == "yes")
	}
	saved, err := c.service.ChangeSink(v.ctx, v.by, v.tenant, v.r.PathValue("id"), change)
	if err != nil {
		return c.redisplay(v, err, c.sink)
	}
	return c.sinkSaved(v, saved)
}

func (c *Console) deleteSink(v *visit) error {
	found, err := c.service.Sink(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	list := v.frame.Base() + "/sinks"
	if !v.form.Has("agreed") {
		return c.confirm(v, "Delete this sink?", question{
			Lines:  []string{"Nothing more is sent to " + found.URL + ", and its secret and its place in the feed are forgotten. To stop it only for a while, pause it."},
			Fields: url.Values{"agreed": {"yes"}}, Button: "Delete sink", Back: list + "/" + found.ID,
		})
	}
	if err := c.service.DeleteSink(v.ctx, v.by, v.tenant, found.ID); err != nil {
		return c.redisplay(v, err, c.sink)
	}
	return v.done(list, "sink-deleted")
}
