package verifier_test

import (
	"testing"

	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/tsa"
	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

func TestTimestampCannotBeStrippedSwappedOrSelfMade(t *testing.T) {
	authority := tsatest.Start(t)
	roots := verifier.Options{Keys: trusted.Keys, TimestampRoots: authority.Roots}
	spec := midweek(ledgertest.Week("acme"))
	refused(t, evidencetest.Write(t, spec), roots, verifier.BadTimestamp, "no timestamp")

	spec.Stamp = tsa.New(authority.URL).Stamp
	data := evidencetest.Write(t, spec)
	if !passes(t, data, roots).Timestamp.Trusted || passes(t, data, trusted).Timestamp.Trusted {
		t.Error("a timestamp is trusted exactly if there are roots")
	}
	refused(t, data, verifier.Options{TimestampRoots: tsatest.Start(t).Roots}, verifier.BadTimestamp, "trusted root")

	files := evidencetest.Unzip(t, data)
	var err error
	files[evidence.TimestampName], err = spec.Stamp(t.Context(), []byte("other"))
	test.Must(t, err)
	refused(t, files.Zip(t), trusted, verifier.BadTimestamp, "something else")
	delete(files, evidence.TimestampName)
	refused(t, files.Zip(t), trusted, verifier.BadEntry, "missing")
}
