// Package cold keeps the sealed events of old days as Parquet files in the archive, and makes
// them and the event store's rows look like one store. docs/cold-storage.md describes the files.
package cold

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// record is a row of a file. The columns of a package come first, so that one request fetches them.
type record struct {
	Time                 int64    `parquet:"time,timestamp(microsecond),delta"`
	ID                   string   `parquet:"id"`
	Actor                string   `parquet:"actor,dict"`
	Action               string   `parquet:"action,dict"`
	Status               string   `parquet:"status,dict"`
	TargetType           string   `parquet:"target_type,dict"`
	TargetID             string   `parquet:"target_id,dict"`
	SessionID            string   `parquet:"session_id,dict"`
	RequestID            string   `parquet:"request_id"`
	Reason               string   `parquet:"reason,dict"`
	ErrorCode            string   `parquet:"error_code,dict"`
	ErrorPreview         string   `parquet:"error_preview,dict"`
	IPFingerprint        string   `parquet:"ip_fingerprint,dict"`
	UserAgentFingerprint string   `parquet:"user_agent_fingerprint,dict"`
	ReceivedAt           int64    `parquet:"received_at,timestamp(microsecond),delta"`
	Position             int64    `parquet:"position,delta"`
	Segment              int64    `parquet:"segment,delta"`
	Commitment           [32]byte `parquet:"commitment"`
	Salt                 [16]byte `parquet:"salt"`
	Details              string   `parquet:"details"`
	Identity             []byte   `parquet:"identity"`
	// SegmentRecord is empty but in the first row of each segment.
	SegmentRecord []byte `parquet:"segment_record"`
	// Erased is empty but in the row of an erased event, which has its digest here, and no text, commitment or salt.
	Erased []byte `parquet:"erased"`
}

// The indexes of record's columns. The 13 of audit.TextColumns start at colTexts.
const (
	colTime = iota
	colTexts
	colReceivedAt = iota + 12
	colPosition
	colSegment
	colCommitment
	colSalt
	colDetails
	colIdentity
	colSegmentRecord
	colErased
	columnCount
)

// columns is a set of those.
type columns uint32

const (
	keyColumns     columns = 1<<colTime | 1<<colReceivedAt | 1<<colPosition
	eventColumns   columns = (1<<colSalt - 1) &^ (1 << colSegment)
	detailsColumns columns = 1<<colSalt | 1<<colDetails
)

func (c columns) has(index int) bool { return c&(1<<index) != 0 }

var textNames = audit.TextColumns()

// columnsNamed takes the names that store.EventStore's Group does.
func columnsNamed(names []string) (c columns) {
	for _, name := range names {
		switch i := slices.Index(textNames[:], name); {
		case i >= 0:
			c |= 1 << (colTexts + i)
		case name == audit.ColumnTime:
			c |= 1 << colTime
		case name == audit.FieldDetails:
			c |= 1 << colDetails
		}
	}
	return c
}

// columnsOf returns those that the events of a query have.
func columnsOf(q audit.Query) columns {
	c := eventColumns
	if q.Details {
		c |= detailsColumns
	}
	if q.Identities {
		c |= 1 << colIdentity
	}
	return c
}

// Before its tail, a file is hashed in blocks, so that a reader can check any part without the rest. The
// footer has the first half of each block's SHA-256 under blocksKey, in base64.
const (
	blockSize     = 64 << 10
	blockHashSize = 16
	blocksKey     = "exhibit.blocks.v1"
)

// erasedKey is in the footer of a file that has rows of erased events. No other file's readers pay for looking.
const erasedKey = "exhibit.erased.v1"

func blockHash(block []byte) []byte {
	sum := sha256.Sum256(block)
	return sum[:blockHashSize]
}

// storedSegment is the column segment_record, in big-endian order.
type storedSegment struct {
	Index int64
	ledger.Segment
}

func (s storedSegment) encode() []byte {
	b, _ := binary.Append(nil, binary.BigEndian, s) // it has a fixed size
	return b
}

func tenantFolder(tenant string) string { return "cold/tenant=" + audit.TenantFolder(tenant) + "/" }

func dayFolder(d postgres.TenantDay) string {
	return tenantFolder(d.Tenant) + "day=" + d.Day.String() + "/"
}

func keyOf(f postgres.ColdFile) string { return dayFolder(f.TenantDay) + f.Name }

// nameFormat takes a file's first segment, the one after its last, and a text that no other file has.
const nameFormat = "%d-%d-%s"

func newName(first, end int64) string {
	return fmt.Sprintf(nameFormat, first, end, rand.Text()+".parquet")
}

func damaged(f postgres.ColdFile, how string) error {
	return audit.Errorf(audit.Unavailable, audit.CodeColdFileDamaged, "the cold file %s %s", keyOf(f), how).
		WithHint("an operator must put it back from a copy of the archive")
}

const wasChanged = "has been changed"

// readFailure names the file in an error of the archive, whose own text only the log may have.
func readFailure(f postgres.ColdFile, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, audit.ErrNoObject):
		return damaged(f, "is missing")
	case errors.Is(err, audit.ErrShortObject):
		return damaged(f, wasChanged)
	}
	return fmt.Errorf("%w: %w", audit.Outage(audit.CodeColdFileUnavailable, "the archive does not hand out the cold file "+keyOf(f)), err)
}
