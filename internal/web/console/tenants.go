package console

import (
	"cmp"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

const tenantsPath = "/operations/tenants"

type tenantsPage struct {
	frame
	List        []audit.Tenant
	DefaultDays int
}

func (c *Console) tenants(v *visit) error {
	if err := service.AuthorizeOperator(v.by); err != nil {
		return err
	}
	all, err := c.service.Tenants(v.ctx, v.by)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(t audit.Tenant) bool { return t.Name == audit.TrailTenant })
	return c.render(v, "tenants", "Tenants", &tenantsPage{List: all, DefaultDays: audit.DefaultRetentionDays})
}

// createTenant refuses a name that is taken, or it would lower that tenant's
// retention without asking.
func (c *Console) createTenant(v *visit) error {
	name := strings.TrimSpace(v.form.Get("name"))
	days, err := wholeNumber(v.form, "retention_days")
	if slices.Contains(v.frame.Tenants, name) {
		err = audit.Errorf(audit.Conflict, "tenant_exists", "there is a tenant %s already", name).WithHint("choose another name")
	}
	return c.saveTenant(v, name, wire.TenantSettings{RetentionDays: days}, err)
}

func (c *Console) changeTenant(v *visit) error {
	rate, rateErr := wholeNumber(v.form, "rate_limit")
	shards, shardsErr := wholeNumber(v.form, "shards")
	settings := wire.TenantSettings{AllowDetails: new(v.form.Has("allow_details")), RateLimit: rate, Shards: shards}
	return c.saveTenant(v, v.r.PathValue("name"), settings, cmp.Or(rateErr, shardsErr))
}

// saveTenant applies the settings, unless reading them gave an error.
func (c *Console) saveTenant(v *visit, name string, settings wire.TenantSettings, err error) error {
	if err == nil {
		_, err = c.service.SetTenant(v.ctx, v.by, name, settings)
	}
	if err != nil {
		return c.redisplay(v, err, c.tenants)
	}
	return v.done(tenantsPath, "tenant")
}
