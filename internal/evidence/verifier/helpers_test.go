package verifier_test

import (
	"testing"

	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

var (
	at          = ledgertest.At
	key         = evidencetest.PackageKey()
	trusted     = verifier.Options{Keys: evidencetest.Keys()}
	midweek     = evidencetest.Midweek
	sample      = evidencetest.Sample
	save        = evidencetest.Save
	run         = evidencetest.Run
	verify      = evidencetest.Verify
	passes      = evidencetest.Passes
	refused     = evidencetest.Refused
	wantRefusal = evidencetest.WantRefusal
)
