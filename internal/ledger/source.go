package ledger

import (
	"context"

	"exhibit/internal/audit"
)

// Source reads sealed records from storage. Anyone who can write to the database
// can change what it returns, so readers check it against a signed head.
type Source interface {
	// Segments returns the day's segment records whose index is below count,
	// by index. Records that were deleted make the result shorter.
	Segments(ctx context.Context, tenant string, day audit.Day, count int64) ([]Segment, error)

	// Leaves returns the leaves of each span, in the order asked, in one
	// round trip. Leaves that are missing make a result shorter.
	Leaves(ctx context.Context, tenant string, day audit.Day, spans []Span) ([][]Leaf, error)

	// ErasedDays returns, in order, the days that r touches and that have erased events.
	ErasedDays(ctx context.Context, tenant string, r audit.Range) ([]audit.Day, error)

	// Erasures returns those that touch a day, oldest first, each with only that day.
	Erasures(ctx context.Context, tenant string, day audit.Day) ([]Erasure, error)
}

// Span names Count consecutive leaves of one segment, starting at leaf From.
type Span struct {
	Segment int64
	From    int64
	Count   int64
}
