// Package evidence defines the files of an evidence package, which the packages
// writer and verifier share. docs/package-format.md specifies their bytes.
package evidence

import (
	"crypto/ed25519"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// The formats that a manifest names.
const (
	FormatV1 = "exhibit.package.v1"
	FormatV2 = "exhibit.package.v2"
)

// The entries of a package.
const (
	CSVName       = "records.csv"
	JSONLName     = "records.jsonl"
	WorkbookName  = "records.xlsx"
	AddressesName = "addresses.csv"
	DaysName      = "proof/days.json"
	SegmentsName  = "proof/segments.bin"
	LeavesName    = "proof/leaves.bin"
	RequestName   = "request.json"
	ReadmeName    = "README.txt"
	ManifestName  = "manifest.json"
	SignatureName = "manifest.sig"
	TimestampName = "manifest.tsr"
	SumsName      = "SHA256SUMS"

	AttestationName  = "proof/attestation.json"
	ErasuresName     = "proof/erasures.jsonl"
	SinceName        = "proof/since.json"
	WitnessHeadName  = "proof/witness-head.json"
	WitnessStampName = "proof/witness-head.tsr"
	WitnessDaysName  = "proof/witness-days.json"
)

// Manifest is what the package key signs. In version 1 it is manifest.json, and in
// version 2 it is split into a ShortManifest and a Request.
type Manifest struct {
	Format   string `json:"format"`
	ExportID string `json:"export_id"`
	Tenant   string `json:"tenant"`
	audit.Range
	TZ          string        `json:"tz"`
	Filter      audit.Filter  `json:"filter"`
	Reason      string        `json:"reason"`
	RequestedBy string        `json:"requested_by"`
	RequestedAt audit.Micros  `json:"requested_at"`
	SnapshotAt  audit.Micros  `json:"snapshot_at"`
	RecordCount int64         `json:"record_count"`
	Options     audit.Options `json:"options"`
	// Erased counts the events of the range that were erased, whatever the filter. Version 1 has no such member.
	Erased int64 `json:"-"`
	// ExhibitVersion is the release that the signer says wrote the package. It may be any text. Version 1 has no such member.
	ExhibitVersion string `json:"-"`
	// Timestamped makes manifest.tsr required, so that removing it is noticed.
	Timestamped bool `json:"timestamped"`
	// Damage, if it lists anything, makes the package fail verification.
	Damage []string `json:"damage,omitempty"`
	// PublicKey says which key signed. It is trusted only if the key file lists it.
	PublicKey ed25519.PublicKey `json:"public_key"`
	Files     []File            `json:"files"`
}

// File describes one entry of a package.
type File struct {
	Name   string      `json:"name"`
	Size   int64       `json:"size"`
	SHA256 ledger.Hash `json:"sha256"`
}

// Lists reports whether the manifest has an entry of this name among its files.
func (m *Manifest) Lists(name string) bool {
	return slices.ContainsFunc(m.Files, func(f File) bool { return f.Name == name })
}

// RecordsName returns the name of the entry that holds the rows.
func (m *Manifest) RecordsName() string {
	if m.Options.Format == audit.FormatJSONL {
		return JSONLName
	}
	return CSVName
}
