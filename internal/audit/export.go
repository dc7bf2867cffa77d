package audit

import (
	"errors"
	"regexp"
)

// ExportStatus is where an export stands.
type ExportStatus string

// An export moves queued ⇄ processing → ready → expired, or ends failed or
// cancelled.
const (
	ExportQueued     ExportStatus = "queued"
	ExportProcessing ExportStatus = "processing"
	ExportReady      ExportStatus = "ready"
	ExportExpired    ExportStatus = "expired"
	ExportFailed     ExportStatus = "failed"
	ExportCancelled  ExportStatus = "cancelled"
)

// Active reports whether the export is still to be built.
func (s ExportStatus) Active() bool { return s == ExportQueued || s == ExportProcessing }

// The formats of a package's records.
const (
	FormatCSV   = "csv"
	FormatJSONL = "jsonl"
	// FormatXLSX is FormatCSV with a workbook beside it.
	FormatXLSX = "xlsx"
)

// Error codes of a failed export.
const (
	CodeTooManyRecords    = "too_many_records"
	CodeWorkbookTooLarge  = "workbook_too_large"
	CodeManifestTooLarge  = "manifest_too_large"
	CodeLedgerMismatch    = "ledger_mismatch"
	CodeLedgerHalted      = "ledger_halted"
	CodeAttemptsExhausted = "attempts_exhausted"
	CodeEventsErased      = "events_erased"
	CodeUndeliverable     = "undeliverable"
)

// Options shape a package. The manifest records them.
type Options struct {
	Format           string   `json:"format"`
	IncludeDetails   bool     `json:"include_details,omitempty"`
	IncludeAddresses bool     `json:"include_addresses,omitempty"`
	AllowDamaged     bool     `json:"allow_damaged,omitempty"`
	Recipients       []string `json:"recipients,omitempty"`
	PreserveUntil    Micros   `json:"preserve_until,omitempty"`
	// Part is set if the package is one of a split export.
	Part *Part `json:"part,omitempty"`
	// Columns are paths under details, each of which gets a column in the workbook.
	Columns []string `json:"columns,omitempty"`
}

// KnownFormat reports whether Format is one of the formats.
func (o Options) KnownFormat() bool {
	return o.Format == FormatCSV || o.Format == FormatJSONL || o.Format == FormatXLSX
}

// ExportSpec is what is to be exported: a request that has been checked and resolved.
type ExportSpec struct {
	Tenant string
	Range
	TZ     string
	Filter Filter
	Reason string
	Options
	// PackageVersion is the version of the package's format.
	PackageVersion int
	// Since, if set, has the package also cover the days of an earlier one.
	Since *Since
}

// Since describes the days of an earlier package.
type Since struct {
	DaySpan
	// Segments says how many each day with events had.
	Segments map[Day]int64 `json:"segments"`
}

// Completeness says what shows that no event is missing from a package.
type Completeness string

// The values of Completeness.
const (
	// Proven follows from the ledger's trees, for a package without a filter.
	Proven Completeness = "proven"
	// Attested rests on the ledger key, for a filtered package of version 2.
	Attested Completeness = "attested"
	// NotShown leaves only the word of whoever signed the package.
	NotShown Completeness = "none"
)

// Completeness returns what the export's package will have, unless it is damaged.
func (x ExportSpec) Completeness() Completeness {
	switch {
	case x.Filter.Empty():
		return Proven
	case x.PackageVersion == 2:
		return Attested
	}
	return NotShown
}

// NeedsVersion2 reports whether a package of version 1 cannot hold the export.
func (x ExportSpec) NeedsVersion2() bool {
	return x.Filter.Query != nil || x.IncludeAddresses || x.Since != nil || x.Part != nil || x.Format == FormatXLSX
}

// Export is the stored record of a request, and of what came of it. Callers
// are shown a wire.Export instead.
type Export struct {
	ID string
	ExportSpec
	Status ExportStatus

	RequestedBy, RequesterID                      string
	RequestedAt, StartedAt, FinishedAt, ExpiresAt Micros

	Attempts int
	Progress Progress
	Result
	// Object is the package in the archive, once there is one.
	Object                  Object
	ErrorCode, ErrorMessage string
	Downloads               []Download
	History                 []Change
	// StalledAt is when the outbox event that the export waits for was given up, if it was.
	StalledAt Micros
}

// ChangeKind says what a Change did.
type ChangeKind string

// The kinds of Change.
const (
	Cancelled ChangeKind = "cancelled"
	Failed    ChangeKind = "failed"
	Retried   ChangeKind = "retried"
)

// Change is an entry of an export's history: it ended without a package, or was queued again.
type Change struct {
	Kind ChangeKind `json:"change"`
	At   Micros     `json:"at"`
	// By and ByID name who cancelled or retried. A failure has an ErrorCode instead.
	By        string `json:"by,omitempty"`
	ByID      string `json:"by_id,omitempty"`
	ErrorCode string `json:"error_code,omitempty"`
}

// Stalled tells the admin of an export whose outbox event is dead what to do.
const Stalled = "The queue did not take this export, and the server has stopped trying. " +
	"Have an operator requeue its outbox event within 24 hours, or cancel it and retry it."

// Progress counts the records of the current attempt.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Attesting means that they are the events which the sealer examines, before any record is written.
	Attesting bool `json:"attesting,omitempty"`
}

// Result describes a finished package.
type Result struct {
	RecordCount int64 `json:"record_count"`
	// Size and SHA256 are those of the file as it is downloaded.
	Size           int64  `json:"size"`
	SHA256         string `json:"sha256,omitempty"`
	ManifestSHA256 string `json:"manifest_sha256,omitempty"`
	// SignerKeyID names the package key.
	SignerKeyID string `json:"signer_key_id,omitempty"`
	// CutOff is the as-of time of the head that the package is proven against.
	CutOff Micros `json:"cut_off,omitempty"`
	// Erased counts the events of the range that were erased on purpose. With a filter, nobody can tell whether they matched.
	Erased      int64 `json:"erased,omitempty"`
	Damaged     bool  `json:"damaged,omitempty"`
	Timestamped bool  `json:"timestamped,omitempty"`
	// WitnessedAt is the time at which an outside authority stamped the earlier head that the
	// package carries, if it has one. WitnessedRecords counts the records that this head covers.
	WitnessedAt      Micros `json:"witnessed_at,omitempty"`
	WitnessedRecords int64  `json:"witnessed_records,omitempty"`
	// Covers describes the package's days, for a later export. It is stored, but not read back with the rest.
	Covers *Since `json:"-"`
}

// Download records that a package was served, and whether the client then
// confirmed that it arrived whole.
type Download struct {
	ID          string `json:"id"`
	By          string `json:"by"`
	ByID        string `json:"by_id"`
	At          Micros `json:"at"`
	Offset      int64  `json:"offset"`
	ConfirmedAt Micros `json:"confirmed_at,omitempty"`
}

// ErrLeaseLost means that the export is no longer this worker's.
var ErrLeaseLost = errors.New("lease lost")

// Lease is a worker's right to build one export.
type Lease struct {
	ExportID string
	Token    string
}

// Prefixes of packages in the archive. The lifecycle rule covers only the first.
const (
	PackagePrefix   = "exports/"
	PreservedPrefix = "preserved/"
)

// ObjectKey returns the key that belongs to this attempt alone.
func (l Lease) ObjectKey(preserved bool) string {
	prefix := PackagePrefix
	if preserved {
		prefix = PreservedPrefix
	}
	return prefix + l.ExportID + "/attempts/" + l.Token + ".zip"
}

var objectKey = regexp.MustCompile(`^(` + PackagePrefix + `|` + PreservedPrefix + `)([\w-]+)/attempts/([\w-]+)\.zip$`)

// ParseObjectKey reverses ObjectKey. ok is false for a key that no attempt has.
func ParseObjectKey(key string) (l Lease, preserved, ok bool) {
	parts := objectKey.FindStringSubmatch(key)
	if parts == nil {
		return Lease{}, false, false
	}
	return Lease{ExportID: parts[2], Token: parts[3]}, parts[1] == PreservedPrefix, true
}

// LedgerHalted refuses what needs a new head from a sealer that signs none.
func LedgerHalted(reason string) *Error {
	return Errorf(Conflict, CodeLedgerHalted, "sealing is halted: %s", reason)
}

// LedgerMismatch fails an export whose stored events differ from the ledger.
func LedgerMismatch(finding string) *Error {
	return Errorf(Conflict, CodeLedgerMismatch, "the stored events do not match the ledger: %s", finding).
		WithHint("`exhibit ledger check` names all the damage; to get the rows as they are, without proof, request the export again and allow damage")
}

// EventsErased refuses a package of version 1, which cannot say that events were erased.
func EventsErased() *Error {
	return Errorf(Invalid, CodeEventsErased, "events of the range have been erased, which a package of version 1 cannot state").
		WithFix(Fix{Field: "package_version", Value: "2"})
}

// DetailsNotAllowed refuses to show the details of a tenant's events.
func DetailsNotAllowed(tenant string) *Error {
	return Errorf(Forbidden, "details_not_allowed", "reading details is not allowed for tenant %s", tenant).
		WithFix(Fix{Field: "allow_details", Tenant: tenant, Value: "true"})
}

// AddressesNotKept refuses what needs to know the addresses behind a tenant's fingerprints.
func AddressesNotKept(tenant, what string) *Error {
	return Errorf(Invalid, "addresses_not_kept", "%s needs the addresses, and tenant %s keeps only their fingerprints", what, tenant).
		WithFix(Fix{Field: "keep_addresses", Tenant: tenant, Value: "true", Note: "that holds for events that arrive from then on"})
}

// PackageExpired refuses the download of a package past its life.
func PackageExpired(at Micros) *Error {
	return Errorf(Gone, "expired", "the package expired at %s", at).WithHint("request the export again")
}
