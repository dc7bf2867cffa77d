package evidence

import (
	"crypto/ed25519"

	"exhibit/internal/audit"
)

const (
	// MaxShortManifestSize is the most that AWS KMS signs.
	MaxShortManifestSize = 4096
	// MaxJSONSize bounds the JSON files that a manifest lists.
	MaxJSONSize = 4 << 20
)

// ShortManifest is manifest.json in version 2. It has the members of a Manifest that are never long.
type ShortManifest struct {
	Format   string `json:"format"`
	ExportID string `json:"export_id"`
	Tenant   string `json:"tenant"`
	audit.Range
	RequestedAt    audit.Micros      `json:"requested_at"`
	SnapshotAt     audit.Micros      `json:"snapshot_at"`
	RecordCount    int64             `json:"record_count"`
	Erased         int64             `json:"erased,omitempty"`
	ExhibitVersion string            `json:"exhibit_version,omitempty"`
	Timestamped    bool              `json:"timestamped"`
	PublicKey      ed25519.PublicKey `json:"public_key"`
	Files          []File            `json:"files"`
}

// Request is request.json in version 2. It has the other members, and the manifest lists its hash.
type Request struct {
	TZ string `json:"tz"`
	// Query is empty if there is no filter.
	Query       string        `json:"query"`
	Reason      string        `json:"reason"`
	RequestedBy string        `json:"requested_by"`
	Options     audit.Options `json:"options"`
	Damage      []string      `json:"damage,omitempty"`
}

// Split returns the two halves of a manifest of version 2.
func (m *Manifest) Split() (ShortManifest, Request) {
	return ShortManifest{
			Format: m.Format, ExportID: m.ExportID, Tenant: m.Tenant, Range: m.Range, RequestedAt: m.RequestedAt, SnapshotAt: m.SnapshotAt,
			RecordCount: m.RecordCount, Erased: m.Erased, ExhibitVersion: m.ExhibitVersion, Timestamped: m.Timestamped, PublicKey: m.PublicKey, Files: m.Files,
		}, Request{
			TZ: m.TZ, Query: m.Filter.Expr().String(), Reason: m.Reason, RequestedBy: m.RequestedBy, Options: m.Options, Damage: m.Damage,
		}
}

// Join reverses Split. It fails only if the query is not valid.
func (s ShortManifest) Join(r Request) (m Manifest, err error) {
	m = Manifest{
		Format: s.Format, ExportID: s.ExportID, Tenant: s.Tenant, Range: s.Range, RequestedAt: s.RequestedAt, SnapshotAt: s.SnapshotAt,
		RecordCount: s.RecordCount, Erased: s.Erased, ExhibitVersion: s.ExhibitVersion, Timestamped: s.Timestamped, PublicKey: s.PublicKey, Files: s.Files,
		TZ: r.TZ, Reason: r.Reason, RequestedBy: r.RequestedBy, Options: r.Options, Damage: r.Damage,
	}
	if r.Query != "" {
		m.Filter.Query = new(audit.Expr)
		err = m.Filter.Query.UnmarshalText([]byte(r.Query))
	}
	return m, err
}
