package evidence

import (
	"encoding/hex"
	"strconv"

	"exhibit/internal/audit"
)

// noSegment marks a row of a damaged package that has no leaf.
const noSegment = -1

// codec is one format of the records file.
type codec interface {
	// header returns what precedes the first row.
	header() string
	// append writes one row with its line end.
	append(b []byte, e *audit.Event, segment int64) []byte
	// end returns the length of the first whole row in data, or 0.
	end(data string) int
	// parse reads one whole row into e, and returns its segment.
	parse(row string, e *audit.Event) (int64, error)
}

func codecFor(o audit.Options) codec {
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
