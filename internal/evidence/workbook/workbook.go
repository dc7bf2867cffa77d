// Package workbook writes and checks records.xlsx. The content of every part of it follows from
// the Facts and the rows, so the Checker compares where the Writer writes, and parses no XML.
// docs/workbook-format.md specifies the bytes: a change to them fails every package that exists.
package workbook

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
)

// Facts are what a workbook shows beside the rows. They must pass CheckColumns.
type Facts struct {
	ExportID, Tenant string
	audit.Range
	// Request has the query as it was signed, which another version may print differently.
	evidence.Request
	CutOff audit.Micros
	// Erased counts the erased events of the range.
	Erased int64
}

// FactsOf returns the facts of a package's workbook.
func FactsOf(m *evidence.Manifest, cutOff audit.Micros) Facts {
	_, request := m.Split()
	return Facts{ExportID: m.ExportID, Tenant: m.Tenant, Range: m.Range, Request: request, CutOff: cutOff, Erased: m.Erased}
}

// Limits on the chosen columns.
const (
	MaxColumns     = 32
	MaxColumnBytes = 256
)

// CheckColumns refuses chosen columns that are not different paths under details, are too many, or do not
// go with the other options.
func CheckColumns(o audit.Options) error {
	columns := o.Columns
	refuse := func(format string, args ...any) *audit.Error {
		return audit.Errorf(audit.Invalid, "invalid_request", "%s: "+format, append([]any{audit.Field("columns")}, args...)...)
	}
	switch {
	case len(columns) == 0:
		return nil
	case o.Format != audit.FormatXLSX:
		return refuse("only a workbook has chosen columns").WithFix(audit.Fix{Field: "format", Value: audit.FormatXLSX})
	case !o.IncludeDetails:
		return refuse("they show members of details, which the export leaves out").WithFix(audit.Fix{Field: "include_details", Value: "true"})
	case len(columns) > MaxColumns:
		return refuse("there are %d, and at most %d are allowed", len(columns), MaxColumns).WithHint("name fewer; the column details has every member")
	}
	for i, column := range columns {
		name, ok := strings.CutPrefix(column, audit.FieldDetails+".")
		switch {
		case len(column) > MaxColumnBytes:
			return refuse("number %d is longer than %d bytes", i+1, MaxColumnBytes).WithHint("name a member nearer to the top of details")
		case !ok || name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
			return refuse("%q is not a member of details", column).WithHint("write its path, such as details.role; an event's other fields are always there")
		case strings.Contains(name, `"`):
			return refuse("%q has a quotation mark", column).WithHint("write the path without quotes, even if it has a space or a colon")
		case slices.Contains(columns[:i], column):
			return refuse("%q is there twice", column).WithHint("name it once")
		}
	}
	return nil
}

// MaxSize is the most bytes of a workbook. Beyond it a ZIP file needs ZIP64, which Excel reads
// only in some spellings.
const MaxSize = 4_000_000_000

// limits are those of the format. Tests lower them.
type limits struct {
	// A sheet takes no further event once it has sheetRows rows or sheetBytes bytes.
	sheetRows  int
	sheetBytes int64
	rowCells   int
	size       int64
}

// With the longest row, a sheet stays below 2 GiB.
var formatLimits = limits{sheetRows: 1 << 20, sheetBytes: 1_800_000_000, rowCells: 1 << 14, size: MaxSize}

func tooLarge(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, audit.CodeWorkbookTooLarge, format, args...)
}
