// Package wire holds the requests and answers of the API, which the server and
// its clients share. It imports no storage, so a client links none.
package wire

// The size of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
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
}
