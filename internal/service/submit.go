package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/importer/receiver"
	"exhibit/internal/wire"
)

// Submit stores the events of a body, which is JSON in any form that intake
// takes. It calls read only for a caller who has the role to write.
func (s *Service) Submit(ctx context.Context, by audit.Caller, tenant string, read func() ([]byte, error)) (audit.Receipt, error) {
	t, body, err := s.readFor(ctx, by, tenant, read)
	if err != nil {
		return audit.Receipt{}, err
	}
	return s.Intake.SubmitJSON(ctx, t, body)
}

// Receive is Submit for a shipper's batch, whose bad records are set aside.
func (s *Service) Receive(ctx context.Context, by audit.Caller, tenant string, b receiver.Batch, read func() ([]byte, error)) (audit.BatchReceipt, error) {
	t, body, err := s.readFor(ctx, by, tenant, read)
	if b.Body = body; err != nil {
		return audit.BatchReceipt{}, err
	}
	receipt, err := s.Receiver.Receive(ctx, t, b)
	if receipt.Rejected == 0 {
		return receipt, err
	}
	// The event store refuses a tenant that has just been deleted, but the archive does not.
	_, gone := s.undeletedTenant(ctx, tenant)
	if audit.CodeOf(gone) == audit.CodeNoSuchTenant {
		return audit.BatchReceipt{}, cmp.Or(archiveOutage(s.Receiver.Rejects.DropFolder(context.WithoutCancel(ctx), tenant)), gone)
	}
	return receipt, cmp.Or(err, gone)
}

func (s *Service) readFor(ctx context.Context, by audit.Caller, tenant string, read func() ([]byte, error)) (audit.Tenant, []byte, error) {
	if err := Authorize(by, tenant, audit.Writer); err != nil {
		return audit.Tenant{}, nil, err
	}
	// Read first: a client that is still sending would see a broken connection, not a mistyped tenant.
	body, readErr := read()
	t, err := s.writableTenant(ctx, tenant)
	return t, body, cmp.Or(err, readErr)
}

func (s *Service) writableTenant(ctx context.Context, tenant string) (audit.Tenant, error) {
	if tenant == audit.TrailTenant {
		return audit.Tenant{}, audit.Errorf(audit.Forbidden, "forbidden", "%s is the trail, and no client can write to it", tenant)
	}
	return s.tenants.get(tenant, func() (audit.Tenant, error) { return s.undeletedTenant(ctx, tenant) })
}

// undeletedTenant gives every sender the same answer for a deleted tenant as the event store does.
func (s *Service) undeletedTenant(ctx context.Context, tenant string) (audit.Tenant, error) {
	t, err := s.DB.Tenants.Get(ctx, tenant)
	if t.Deleted() {
		return audit.Tenant{}, audit.NoSuchTenant(tenant)
	}
	return t, err
}

// RecordImport puts a client's report of an imported file on the trail.
func (s *Service) RecordImport(ctx context.Context, by audit.Caller, tenant string, i wire.Import) (err error) {
	if err := Authorize(by, tenant, audit.Writer); err != nil {
		return err
	}
	if _, err := s.writableTenant(ctx, tenant); err != nil {
		return err
	}
	if i.Name, err = requiredText("name", i.Name, audit.MaxFieldBytes); err != nil {
		return err
	}
	sum, err := hex.DecodeString(i.SHA256)
	switch {
	case err != nil || len(sum) != 0 && len(sum) != 32:
		return invalid("sha256 is not 64 hex digits")
	case len(i.Format) > 100:
		return invalid("format is longer than 100 bytes")
	case i.Size < 0 || min(i.Accepted, i.Duplicates, i.Rejected) < 0:
		return invalid("size, accepted, duplicates and rejected cannot be negative")
	}
	summary := fmt.Sprintf("%d accepted, %d duplicates, %d rejected", i.Accepted, i.Duplicates, i.Rejected)
	if len(sum) > 0 {
		summary += ", sha256 " + strings.ToLower(i.SHA256)
	}
	return s.DB.Trail.Record(ctx, audit.Entry{
		By: by, Action: "file.import", Target: i.Name, Tenant: tenant, Reason: summary,
		Details: map[string]string{"format": i.Format, "size": strconv.FormatInt(i.Size, 10)},
	})
}
