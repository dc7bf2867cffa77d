package anchor_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/ledgertest"
)

var (
	ledgerKey, packageKey, strangersKey = ledgertest.Key("ledger"), ledgertest.Key("package"), ledgertest.Key("stranger")

	keys = ledger.KeyFile{
		{Purpose: ledger.PackageKey, Key: packageKey.Public().(ed25519.PublicKey)},
		{Purpose: ledger.LedgerKey, Key: ledgerKey.Public().(ed25519.PublicKey)},
	}
)

// wantError demands an error that contains words, or none if words is empty.
func wantError(t *testing.T, name string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q", name, err, words)
	}
}

// edited returns the head with another time, and its old signature.
func edited(h ledger.Head) ledger.Head {
	h.AsOf++
	return h
}

func TestStateMustBeEmptyOrTheTenantsAndSignedByALedgerKey(t *testing.T) {
	state := ledgertest.Week("acme").State
	head, days := state.Head, state.Days
	for name, c := range map[string]struct {
		state ledger.State
		words string
	}{
		"as sealed":                 {state, ""},
		"nothing sealed yet":        {ledger.State{}, ""},
		"days without a head":       {ledger.State{Days: days}, "signature"},
		"a head without its days":   {ledger.State{Head: head}, "day records"},
		"a day removed":             {ledger.State{Head: head, Days: days[1:]}, "day records"},
		"an edited head":            {ledger.State{Head: edited(head), Days: days}, "signature"},
		"signed by a stranger":      {ledger.State{Head: ledgertest.Signed(head, strangersKey), Days: days}, "not signed by a ledger key"},
		"signed by the package key": {ledger.State{Head: ledgertest.Signed(head, packageKey), Days: days}, "not signed by a ledger key"},
		"another tenant's":          {ledgertest.Week("other").State, `tenant "other"`},
	} {
		wantError(t, name, anchor.CheckState("acme", c.state, keys), c.words)
	}
}

func TestHeadBehindTheAnchorOrDifferentFromItIsARollback(t *testing.T) {
	heads := history("acme", 3)
	for name, c := range map[string]struct {
		head  ledger.Head
		words string
	}{
		"the anchored head":            {heads[2], ""},
		"a later head":                 {heads[3], ""},
		"an earlier head":              {heads[1], "rolled back: it is at head 1, but head 2"},
		"no head":                      {heads[0], "rolled back: it is at head 0, but head 2"},
		"another head of its sequence": {ledgertest.Signed(edited(heads[2]), ledgerKey), "rolled back: its head 2 is not the one"},
	} {
		wantError(t, name, anchor.CheckAgainstAnchor("acme", c.head, &heads[2], keys), c.words)
		wantError(t, name+", without keys", anchor.CheckNoRollback(c.head, heads[2]), c.words)
	}
}

func TestWithoutAnAnchorNoHeadIsARollback(t *testing.T) {
	for _, head := range history("acme", 1) {
		wantError(t, "no anchor", anchor.CheckAgainstAnchor("acme", head, nil, keys), "")
	}
}

func TestAnchorMustBeTheTenantsAndSignedByALedgerKey(t *testing.T) {
	heads := history("acme", 2)
	for name, anchored := range map[string]ledger.Head{
		"edited":                    edited(heads[1]),
		"signed by a stranger":      ledgertest.Signed(heads[1], strangersKey),
		"signed by the package key": ledgertest.Signed(heads[1], packageKey),
		"another tenant's":          history("other", 1)[1],
	} {
		wantError(t, name, anchor.CheckAgainstAnchor("acme", heads[2], &anchored, keys), "did not sign")
	}
}

func TestConsentNamesBothHeadsOrZeroForAnEmptyDatabase(t *testing.T) {
	heads := history("acme", 2)
	for sequence, restored := range []ledger.Hash{{}, heads[1].Hash()} {
		if r := anchor.NewConsent("acme", heads[sequence], heads[2]); r.Tenant != "acme" || r.Anchored != heads[2].Hash() || r.Restored != restored {
			t.Errorf("at head %d, got %+v", sequence, r)
		}
	}
}

func TestConsentCountsOnlyForItsOwnRollbackAndUnderALedgerKey(t *testing.T) {
	heads := history("acme", 4)
	consent := func(tenant string, restored, anchored int, key ed25519.PrivateKey) *ledger.Rollback {
		return new(ledgertest.Signed(anchor.NewConsent(tenant, heads[restored], heads[anchored]), key))
	}
	if !anchor.ValidConsent(consent("acme", 1, 3, ledgerKey), "acme", heads[1], heads[3], keys) {
		t.Error("the right consent is refused")
	}
	reused := consent("acme", 2, 3, ledgerKey)
	reused.Restored = heads[1].Hash()
	for name, r := range map[string]*ledger.Rollback{
		"none":                        nil,
		"unsigned":                    new(anchor.NewConsent("acme", heads[1], heads[3])),
		"edited after it was signed":  reused,
		"for another tenant":          consent("other", 1, 3, ledgerKey),
		"for another restored head":   consent("acme", 2, 3, ledgerKey),
		"for an empty database":       consent("acme", 0, 3, ledgerKey),
		"for another anchor":          consent("acme", 1, 4, ledgerKey),
		"signed by a stranger":        consent("acme", 1, 3, strangersKey),
		"signed with the package key": consent("acme", 1, 3, packageKey),
	} {
		if anchor.ValidConsent(r, "acme", heads[1], heads[3], keys) {
			t.Errorf("%s: it is accepted", name)
		}
	}
}
