package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

const tenantsPath = "/operations/tenants"

type tenantsPage struct {
	frame
	List, Deleted []audit.Tenant
	DefaultDays   int
}

func (c *Console) tenants(v *visit) error {
	if err := service.AuthorizeOperator(v.by); err != nil {
		return err
	}
	all, err := c.service.Tenants(v.ctx, v.by)
	if err != nil {
		return err
	}
	page := &tenantsPage{DefaultDays: audit.DefaultRetentionDays}
	for _, t := range all {
		if t.Deleted() {
			page.Deleted = append(page.Deleted, t)
		} else if t.Name != audit.TrailTenant {
			page.List = append(page.List, t)
		}
	}
	return c.render(v, "tenants", "Tenants", page)
}

// createTenant refuses a name that is taken, or it would lower that tenant's
// retention without asking.
func (c *Console) createTenant(v *visit) error {
	name := strings.TrimSpace(v.form.Get("name"))
	days, err := wholeNumber(v.form, "retention_days")
	if slices.Contains(v.frame.Tenants, name) {
		err = audit.Errorf(audit.Conflict, "tenant_exists", "there is a tenant %s already", name).WithHint("choose another name")
	}
	return c.saveTenant(v, name, wire.TenantSettings{RetentionDays: days}, err, c.tenants)
}

type tenantPage struct {
	frame
	Name string
}

func (c *Console) namedTenant(v *visit) (audit.Tenant, error) {
	if err := service.AuthorizeOperator(v.by); err != nil {
		return audit.Tenant{}, err
	}
	return c.service.Tenant(v.ctx, v.by, v.r.PathValue("name"))
}

// tenantForm shows one tenant's settings. Beside each, the form keeps what it was when the page was opened.
func (c *Console) tenantForm(v *visit) error {
	t, err := c.namedTenant(v)
	if err != nil {
		return err
	}
	if err := t.RefuseIfDeleted(); err != nil {
		return err
	}
	if !v.form.Has("was_shards") {
		on := map[bool]string{true: "on"}
		for name, value := range map[string]string{
			"allow_details": on[t.AllowDetails], "keep_addresses": on[t.KeepAddresses], "record_searches": on[t.RecordSearches],
			"rate_limit": strconv.Itoa(t.RateLimit), "shards": strconv.Itoa(t.Shards),
		} {
			v.form = with(v.form, name, value, "was_"+name, value)
		}
	}
	return c.render(v, "tenant", "Settings of "+t.Name, &tenantPage{Name: t.Name})
}

// changeTenant saves only the settings that were edited, so that a page opened earlier
// does not undo what someone else has changed since.
func (c *Console) changeTenant(v *visit) error {
	t, err := c.namedTenant(v)
	if err != nil {
		return err
	}
	edited := func(name string) bool { return v.form.Get(name) != v.form.Get("was_"+name) }
	var settings wire.TenantSettings
	var rateErr, shardsErr error
	for name, setting := range map[string]**bool{
		"allow_details": &settings.AllowDetails, "keep_addresses": &settings.KeepAddresses, "record_searches": &settings.RecordSearches,
	} {
		if edited(name) {
			*setting = new(v.form.Has(name))
		}
	}
	if edited("rate_limit") {
		settings.RateLimit, rateErr = wholeNumber(v.form, "rate_limit")
	}
	if edited("shards") {
		settings.Shards, shardsErr = wholeNumber(v.form, "shards")
	}
	return c.saveTenant(v, t.Name, settings, cmp.Or(rateErr, shardsErr), c.tenantForm)
}

// saveTenant applies the settings, unless reading them gave an error. page shows a refusal.
func (c *Console) saveTenant(v *visit, name string, settings wire.TenantSettings, err error, page handler) error {
	if err == nil {
		_, err = c.service.SetTenant(v.ctx, v.by, name, settings)
	}
	if err != nil {
		return c.redisplay(v, err, page)
	}
	return v.done(tenantsPath, "tenant")
}
