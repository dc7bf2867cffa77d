package audit

// Codes of the refusals to delete a tenant whose days are still needed.
const (
	CodeTenantOnHold    = "tenant_on_hold"
	CodeTenantExporting = "tenant_exporting"
)

// TenantDeletion says what deleting a tenant has done or, in a dry run, would do.
type TenantDeletion struct {
	Tenant string `json:"tenant"`
	DryRun bool   `json:"dry_run"`
	// DeletedAt and PurgedAt are those of the Tenant.
	DeletedAt Micros `json:"deleted_at,omitempty"`
	PurgedAt  Micros `json:"purged_at,omitempty"`
	// Days lists those that maintenance has yet to purge.
	Days []DayCount `json:"days"`

	// These count what the call ends, so they are zero when it is repeated. Sessions includes unused links.
	Tokens    int64 `json:"tokens"`
	Sessions  int64 `json:"sessions"`
	Sinks     int64 `json:"sinks"`
	Schedules int64 `json:"schedules"`
	Packages  int64 `json:"packages"`

	LockedPackages []LockedPackage `json:"locked_packages"`
}

// LockedPackage is a package that Object Lock keeps, whatever becomes of its tenant.
type LockedPackage struct {
	ExportID string `json:"export_id"`
	Until    Micros `json:"until"`
}

// Deleted reports whether an operator has deleted the tenant.
func (t Tenant) Deleted() bool { return t.DeletedAt != 0 }

// RefuseIfDeleted tells an operator why a deleted tenant takes no change. Anyone else gets NoSuchTenant instead.
func (t Tenant) RefuseIfDeleted() error {
	if !t.Deleted() {
		return nil
	}
	return Errorf(Conflict, "tenant_deleted", "tenant %s was deleted on %s, and its name cannot be used again", t.Name, t.DeletedAt.Day()).
		WithHint("its ledger stays under that name; for a new log, choose another")
}
