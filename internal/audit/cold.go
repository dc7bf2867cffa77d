package audit

import (
	"crypto/sha256"
	"errors"
)

// The codes of a cold file that cannot be used. Their messages name it.
const (
	// CodeColdFileDamaged means that it is missing or has been changed.
	CodeColdFileDamaged     = "cold_file_damaged"
	CodeColdFileUnavailable = "cold_file_unavailable"
)

// ColdFileFailed reports whether err has one of those codes.
func ColdFileFailed(err error) bool {
	return CodeOf(err) == CodeColdFileDamaged || CodeOf(err) == CodeColdFileUnavailable
}

// Elsewhere counts what a day has outside the hot store, and what a new event may still be a duplicate of.
type Elsewhere struct{ ColdSegments, Erased int64 }

// Compared says, for each day, how much of that a batch has been checked against.
type Compared map[Day]Elsewhere

// ErrNotCompared refuses a batch, of which nothing is stored, because a day of it has more by now.
var ErrNotCompared = errors.New("the events have not been checked against the cold and erased ones of their days")

// IdentityDigest is the form in which every store can read an Event.Identity back. It is nil for nil.
func IdentityDigest(identity []byte) []byte {
	if identity == nil {
		return nil
	}
	sum := sha256.Sum256(append([]byte("identity\n"), identity...))
	return sum[:16]
}

// Storage says where the tenants' sealed events are. A day with late events may be both hot and cold.
type Storage struct {
	HotDays   int64 `json:"hot_days"`
	HotEvents int64 `json:"hot_events"`
	// HotBytes is what Postgres uses for events and their leaves. It leaves out DynamoDB.
	HotBytes   int64 `json:"hot_bytes"`
	ColdDays   int64 `json:"cold_days"`
	ColdEvents int64 `json:"cold_events"`
	ColdFiles  int64 `json:"cold_files"`
	ColdBytes  int64 `json:"cold_bytes"`
}

// PurgedMeanwhile is for a reader that has missed events because retention took their day.
func PurgedMeanwhile() *Error {
	return Outage("unavailable", "retention purged a day of the range while it was being read")
}
