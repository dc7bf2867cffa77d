package evidence

import (
	"encoding/hex"
	"strconv"

	"exhibit/internal/audit"
)

// NoSegment marks a row of a damaged package that has no leaf.
const NoSegment = -1

// Codec is one format of the records file.
type Codec interface {
	// Header returns what precedes the first row.
	Header() string
	// Append writes one row with its line end.
	Append(b []byte, e *audit.Event, segment int64) []byte
	// End returns the length of the first whole row in data, or 0.
	End(data string) int
	// Parse reads one whole row into e, and returns its segment.
	Parse(row string, e *audit.Event) (int64, error)
}

// CodecFor returns the codec of the format that the options name.
func CodecFor(o audit.Options) Codec {
	if o.Format == audit.FormatJSONL {
		return &jsonlCodec{details: o.IncludeDetails}
	}
	return &csvCodec{details: o.IncludeDetails}
}

// parseNumber accepts a decimal below 2^32 without sign or leading zero.
func parseNumber(s string) (uint32, bool) {
	n, err := strconv.ParseUint(s, 10, 32)
	return uint32(n), err == nil && (s[0] != '0' || len(s) == 1)
}

// parseHex fills dst from exactly as many hex digits as it needs.
func parseHex(dst []byte, s string) bool {
	if len(s) != hex.EncodedLen(len(dst)) {
		return false
	}
	_, err := hex.Decode(dst, []byte(s))
	return err == nil
}
