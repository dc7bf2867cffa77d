package ledger

import (
	"crypto/hmac"
	"crypto/sha256"
	"maps"
	"slices"

	"exhibit/internal/audit"
)

// Batch holds the leaves of one write to the event store that fall on one day.
// It waits in Postgres until the sealer puts them into a segment.
type Batch struct {
	Tenant     string
	Day        audit.Day
	ReceivedAt audit.Micros
	Leaves     []byte // EncodeLeaves
	// MAC shows that intake, and not someone with write access to the database,
	// made the batch.
	MAC []byte
}

// NewBatches returns one authenticated Batch for each day of leaves, which
// share one ReceivedAt.
func NewBatches(secret []byte, tenant string, leaves []Leaf) []Batch {
	byDay := map[audit.Day][]Leaf{}
	for _, l := range leaves {
		byDay[l.Time.Day()] = append(byDay[l.Time.Day()], l)
	}
	batches := make([]Batch, 0, len(byDay))
	for _, day := range slices.Sorted(maps.Keys(byDay)) {
		b := Batch{Tenant: tenant, Day: day, ReceivedAt: leaves[0].ReceivedAt, Leaves: EncodeLeaves(byDay[day])}
		b.MAC = b.mac(secret)
		batches = append(batches, b)
	}
	return batches
}

// Authentic reports whether the batch's MAC is valid under one of the secrets.
func (b Batch) Authentic(secrets [][]byte) bool {
	return slices.ContainsFunc(secrets, func(secret []byte) bool { return hmac.Equal(b.MAC, b.mac(secret)) })
}

func (b Batch) mac(secret []byte) []byte {
	m := hmac.New(sha256.New, secret)
	m.Write(appendInt(appendInt(appendText([]byte(prefixBatch), b.Tenant), b.Day), b.ReceivedAt))
	m.Write(b.Leaves)
	return m.Sum(nil)
}
