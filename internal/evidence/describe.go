package evidence

import (
	"strconv"
	"strings"

	"exhibit/internal/audit"
)

// DescribeFilter puts a filter into words. Values are quoted or escaped, so
// that they cannot inject a line break or a terminal escape sequence.
func DescribeFilter(f audit.Filter) string {
	if f.Query != nil {
		return audit.EscapeJSON(f.Expr().String()) // Escape would show a bell in CORP<BEL>dmin as CORP\admin
	}
	var parts []string
	for _, c := range f.Conditions() {
		values := make([]string, len(c.Values))
		for i, v := range c.Values {
			values[i] = audit.Quote(v)
		}
		parts = append(parts, c.Column+" is "+strings.Join(values, " or "))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", and ")
}

// CountEvents returns "1 event", "2 events" and so on.
func CountEvents(n int64) string {
	if n == 1 {
		return "1 event"
	}
	return strconv.FormatInt(n, 10) + " events"
}

// DescribeErased says that n events of a package's range were erased.
func DescribeErased(n int64, filtered bool) string {
	were, they := "were", "they"
	if n == 1 {
		were, they = "was", "it"
	}
	text := CountEvents(n) + " of the range " + were + " erased on purpose."
	if filtered {
		text += " Nobody can tell any more whether " + they + " matched the filter."
	}
	return text
}

// DescribeEmptyColumns warns of a workbook's chosen columns that have no value. It spells the paths in
// ASCII, so that one which only looks like another stands out.
func DescribeEmptyColumns(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = strconv.QuoteToASCII(path)
	}
	return "These columns of the workbook are empty: " + strings.Join(quoted, ", ") + ". Compare their spelling with the column details."
}
