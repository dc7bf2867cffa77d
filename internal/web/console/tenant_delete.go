package console

import (
	"cmp"
	"strings"

	"exhibit/internal/audit"
)

type tenantDeletePage struct {
	frame
	Deletion audit.TenantDeletion
	// Refused says that something stands in the way, which the page's problem names.
	Refused bool
}

// deleteTenantForm shows what would go or, of a deleted tenant, what is left.
func (c *Console) deleteTenantForm(v *visit) error {
	name := v.r.PathValue("name")
	d, err := c.service.DeleteTenant(v.ctx, v.by, name, "", true)
	if code := audit.CodeOf(err); code == audit.CodeTenantOnHold || code == audit.CodeTenantExporting {
		c.setProblem(v, err)
	} else if err != nil {
		return err
	}
	title := "Delete " + name + "?"
	if d.DeletedAt != 0 {
		title = name + " is deleted"
	}
	return c.render(v, "tenant-delete", title, &tenantDeletePage{Deletion: d, Refused: err != nil})
}

func (c *Console) deleteTenant(v *visit) error {
	t, err := c.namedTenant(v)
	if err != nil {
		return err
	}
	if strings.TrimSpace(v.form.Get("name")) != t.Name {
		err = audit.Errorf(audit.Invalid, "invalid_request", "the name that you typed is not %q, so nothing was done", t.Name)
	}
	if err = cmp.Or(err, checkMasking(v.form, "reason")); err == nil {
		_, err = c.service.DeleteTenant(v.ctx, v.by, t.Name, v.form.Get("reason"), false)
	}
	if err != nil {
		return c.redisplay(v, err, c.deleteTenantForm)
	}
	return v.done(tenantsPath, "tenant-deleted")
}
