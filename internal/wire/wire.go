// Package wire holds the requests and answers of the API, which the server and
// its clients share. It imports no storage, so a client links none.
package wire

import "exhibit/internal/audit"

// The size of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
	// MaxCountsLimit is that of counts by a field, whose every page counts again. All of them fit one page.
	MaxCountsLimit = 1 << 20
)

// Paging asks for one page of a list. Its zero value is the first.
type Paging struct {
	Limit  int
	Cursor string
}

// Page is part of a list. NextCursor is empty on the last page.
type Page[T any] struct {
	Items      []T
	NextCursor string
	Notes
}

// Notes says what a caller should know of a search's or a count's answer.
type Notes struct {
	SearchedTo     audit.Micros `json:"searched_to,omitempty" doc:"Set if the page ends early because a scan has only come this far. next_cursor goes on."`
	Erased         int64        `json:"erased,omitempty" doc:"How many events of the range have been erased. Nobody can tell whether they would have matched."`
	Hint           string       `json:"hint,omitempty" doc:"Why the answer may not be what was meant."`
	SuggestedQuery string       `json:"suggested_query,omitempty" doc:"The query to use in place of the filters and the query that found nothing."`
}
