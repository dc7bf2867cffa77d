package evidencetest

import (
	"exhibit/internal/audit"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

// Midweek exports 20 events of a ledgertest.Week. Both ends of its range fall
// inside segments, and the log has days before and after it.
func Midweek(l *ledgertest.Log) writer.Spec {
	return Spec(l, ledgertest.At(2, 10), ledgertest.At(4, 10))
}

// Sample returns the Midweek package of the tenant "acme".
func Sample(t test.T, options audit.Options) []byte {
	t.Helper()
	spec := Midweek(ledgertest.Week("acme"))
	spec.Export.Options = options
	return Write(t, spec)
}
