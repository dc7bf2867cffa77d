package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/workbook"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// maxPreserveYears guards against a mistyped year: a lock cannot be lifted.
const maxPreserveYears = 30

// PreviewExport resolves and checks a request, which needs no reason yet, and
// counts its records.
func (s *Service) PreviewExport(ctx context.Context, by audit.Caller, tenant string, r wire.ExportRequest) (wire.Preview, error) {
	x, sel, err := s.resolve(ctx, by, tenant, r)
	if err != nil {
		return wire.Preview{}, err
	}
	if err := sel.refuseIfErasedAreBack(); err != nil {
		return wire.Preview{}, err
	}
	if r.SplitRecords != 0 {
		return s.previewParts(ctx, x, sel, r)
	}
	if err := s.DB.Exports.Admit(ctx, &x, s.Limits); err != nil {
		return wire.Preview{}, err
	}
	sel.Range, sel.Details = x.Range, false // a preview shows none
	counts, err := s.count(ctx, sel, []audit.Micros{x.From, x.To})
	if err != nil {
		return wire.Preview{}, err
	}
	if counts[0] > s.Limits.MaxRecords {
		return wire.Preview{}, audit.TooManyRecords(counts[0], s.Limits.MaxRecords)
	}
	return previewOf(x, sel, r, counts[0]), nil
}

func previewOf(x audit.ExportSpec, sel *selection, r wire.ExportRequest, records int64) wire.Preview {
	sel.addresses = x.IncludeAddresses
	return wire.Preview{
		Range: x.Range, Records: records, Filter: x.Filter, PackageVersion: x.PackageVersion, Completeness: x.Completeness(),
		Notes: sel.notes(r.Filter, r.Query, records == 0),
	}
}

// RequestExport accepts a request, or returns the export that it has already
// made under the same idempotency key. A refusal goes on the trail.
func (s *Service) RequestExport(ctx context.Context, by audit.Caller, tenant string, r wire.ExportRequest, idempotencyKey string) (_ wire.Export, err error) {
	defer func() {
		s.recordRefusal(ctx, audit.Entry{By: by, Action: "export.request", Tenant: tenant, Reason: r.Reason}, err)
	}()
	request := postgres.Request{}
	if request.ExportSpec, _, err = s.resolve(ctx, by, tenant, r); err != nil {
		return wire.Export{}, err
	}
	if r.SplitRecords != 0 {
		return wire.Export{}, invalid("a request makes one package, so only a preview takes split_records").
			WithHint("send this to …/exports/preview, and request each of its parts with that part's from, to and part")
	}
	if request.Reason, err = requiredText("reason", r.Reason, audit.MaxFieldBytes); err != nil {
		return wire.Export{}, err
	}
	if request.Hash, err = s.hashRequest(tenant, r); err != nil {
		return wire.Export{}, err
	}
	if idempotencyKey != "" {
		sum := sha256.Sum256([]byte(idempotencyKey))
		request.IdempotencyKey = sum[:]
	}
	x, err := s.DB.Exports.Request(ctx, by, request, s.Limits)
	return showExport(x), err
}

// hashRequest is keyed, since a plain hash would give away a filter's address.
func (s *Service) hashRequest(tenant string, r wire.ExportRequest) ([]byte, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(r)
	return keyring.Identity(tenant, "export request", string(encoded)), err
}

// resolve authorises the caller, and turns all of r but its reason into what is to be exported.
func (s *Service) resolve(ctx context.Context, by audit.Caller, tenant string, r wire.ExportRequest) (x audit.ExportSpec, sel *selection, err error) {
	sel = &selection{Query: audit.Query{Tenant: tenant, Details: r.IncludeDetails}, by: by}
	if sel.tenant, err = s.authorizeRequest(ctx, by, tenant); err != nil {
		return x, nil, err
	}
	if r.Range == "" && (r.From == "" || r.To == "") {
		return x, nil, audit.Errorf(audit.Invalid, "invalid_range", "%s and %s are both required", audit.Field("from"), audit.Field("to")).
			WithHint("write 2026-03-31 or 2026-03-31T09:30:00Z; an end in the future means up to now")
	}
	if sel.Range, err = parseRange(r.Range, r.From, r.To, r.TZ); err != nil {
		return x, nil, err
	}
	if err := s.resolvePartFilter(ctx, sel, r); err != nil {
		return x, nil, err
	}
	x = audit.ExportSpec{Tenant: tenant, TZ: cmp.Or(r.TZ, "UTC"), Range: sel.Range, Filter: sel.Filter, Options: audit.Options{
		Format: cmp.Or(r.Format, audit.FormatCSV), IncludeDetails: r.IncludeDetails, IncludeAddresses: r.IncludeAddresses,
		AllowDamaged: r.AllowDamaged, Recipients: r.Recipients, Columns: r.Columns,
	}}
	if !x.KnownFormat() {
		return x, nil, invalid("format is %.20q, and must be csv, jsonl or xlsx", r.Format)
	}
	x.Part = r.Part
	if r.PackageVersion, err = partsVersion(r); err != nil {
		return x, nil, err
	}
	if sel.erased, err = s.DB.Ledgers.ErasedIn(ctx, tenant, x.Range); err != nil {
		return x, nil, err
	}
	if r.PackageVersion == 0 && sel.erased.Events > 0 {
		r.PackageVersion = 2
	}
	if x.Since, err = s.resolveSince(ctx, by, tenant, r); err != nil {
		return x, nil, err
	}
	if err := cmp.Or(workbook.CheckColumns(x.Options), pickVersion(&x, r.PackageVersion), writer.CheckRecipients(r.Recipients)); err != nil {
		return x, nil, err
	}
	if r.PreserveUntil != "" {
		x.PreserveUntil, err = s.preserveUntil(ctx, by, r)
	}
	return x, sel, err
}

// maxSinceDays keeps proof/since.json within what a verifier reads.
const maxSinceDays = 4000

// resolveSince returns the days of the earlier package that r names, if any.
func (s *Service) resolveSince(ctx context.Context, by audit.Caller, tenant string, r wire.ExportRequest) (since *audit.Since, err error) {
	if since = r.Since; r.SinceExport != "" {
		if since != nil {
			return nil, invalid("since and since_export both name an earlier package").WithHint("give one or the other")
		}
		if _, err := s.exportRecord(ctx, by, tenant, r.SinceExport); err != nil {
			return nil, err
		}
		if since, err = s.DB.Exports.Covers(ctx, tenant, r.SinceExport); err == nil && since == nil {
			err = invalid("%s: export %s has no package whose days are on record", audit.Field("since_export"), r.SinceExport).
				WithHint("if you have its package, give that to `exhibit export --since`")
		}
	}
	if since == nil || err != nil {
		return nil, err
	}
	if since.First > since.Last || since.Segments == nil {
		return nil, invalid("since needs first and last, in that order, and segments")
	}
	for day, segments := range since.Segments {
		if !since.Contains(day) || segments < 1 {
			return nil, invalid("since gives %d segments for %s; each day must lie from first to last, and have at least one", segments, day)
		}
	}
	if len(since.Segments) > maxSinceDays {
		return nil, invalid("since has %d days with events, and may have %d", len(since.Segments), maxSinceDays)
	}
	return since, nil
}

// pickVersion takes version 1, which every verifier reads, unless the caller asks for 2 or the export needs it.
func pickVersion(x *audit.ExportSpec, asked int) error {
	switch {
	case asked < 0 || asked > 2:
		return invalid("package_version is %d, and must be 1 or 2", asked)
	case asked == 1 && x.NeedsVersion2():
		return invalid("a package of version 1 cannot hold a query, a filter with several values, addresses, a workbook, or the days of an earlier package").
			WithFix(audit.Fix{Field: "package_version", Value: "2"})
	case asked == 2 || x.NeedsVersion2():
		x.PackageVersion, x.Filter = 2, audit.Filter{Query: x.Filter.Expr()}
	default:
		x.PackageVersion = 1
	}
	return nil
}

func (s *Service) preserveUntil(ctx context.Context, by audit.Caller, r wire.ExportRequest) (audit.Micros, error) {
	if !by.Role.Includes(audit.Admin) {
		return 0, audit.Errorf(audit.Forbidden, "forbidden", "%s needs the role admin, since nobody can lift the lock that it sets", audit.Field("preserve_until")).
			WithHint("leave it out, and keep the package that you download")
	}
	until, err := audit.ParseEnd("preserve_until", r.PreserveUntil, r.TZ)
	if err != nil {
		return 0, err
	}
	if until.UTC().After(time.Now().AddDate(maxPreserveYears, 0, 0)) {
		return 0, invalid("%s (%s) is more than %d years away", audit.Field("preserve_until"), until, maxPreserveYears).
			WithHint("nobody can delete the package before that date, so choose an earlier one")
	}
	can, err := s.Archive.CanLock(ctx)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", archiveDown(), err)
	}
	if !can {
		return 0, audit.Errorf(audit.Invalid, "object_lock_unavailable", "%s needs a bucket with S3 Object Lock, and this archive has none", audit.Field("preserve_until")).
			WithHint("leave it out, or have an operator use a new bucket with object_lock=true in --archive-url")
	}
	// The archive's locks count whole seconds, so round up.
	return max(audit.MicrosOf(until.UTC().Add(time.Second-time.Microsecond).Truncate(time.Second)), 1), nil
}

func archiveDown() *audit.Error {
	return audit.Outage("archive_unavailable", "the archive does not answer")
}

// authorizeRequest authorises a request or a retry, which --disable-exports turns off.
func (s *Service) authorizeRequest(ctx context.Context, by audit.Caller, tenant string) (audit.Tenant, error) {
	t, err := s.liveTenant(ctx, by, tenant, audit.Auditor)
	if err == nil && s.Off.Exports {
		err = switchedOff("exports", "disable-exports")
	}
	return t, err
}
