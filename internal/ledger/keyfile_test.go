package ledger_test

import (
	"reflect"
	"strings"
	"testing"

	"exhibit/internal/ledger"
)

var keys = ledger.KeyFile{{Purpose: ledger.PackageKey, Key: public("a")}, {Purpose: ledger.LedgerKey, Key: public("b")}}

func encode(t *testing.T, f ledger.KeyFile) string {
	t.Helper()
	text, err := f.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestKeyFileSurvivesMailAndEditors(t *testing.T) {
	text := encode(t, keys)
	for _, variant := range []string{
		text, "\uFEFF" + text, strings.TrimSpace(text), "Our keys:\n\n" + text + "\nRegards\n",
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "\n", "\n\n"),
		strings.ReplaceAll(text, "\n", " \n"), strings.ReplaceAll("\n"+text, "\n", "\n    "), strings.ReplaceAll(text, "purpose: l", "Purpose: L"),
	} {
		if got, err := ledger.ParseKeyFile([]byte(variant)); err != nil || !reflect.DeepEqual(got, keys) {
			t.Errorf("%q gives %v: %v", variant, got, err)
		}
	}
	if !keys.Trusts(ledger.LedgerKey, public("b")) || keys.Trusts(ledger.LedgerKey, public("a")) {
		t.Error("a key is trusted for its purpose and no other")
	}
}

func TestInvalidKeyFileIsRefusedWithTheReason(t *testing.T) {
	text := encode(t, keys)
	for variant, words := range map[string]string{
		"": "no PEM public key",
		strings.ReplaceAll(text, "PUBLIC", "PRIVATE"):                                   "private key",
		strings.Replace(text, "purpose: ledger", "", 1):                                 "must follow a line",
		strings.Replace(text, "MCow", "MCox", 1):                                        "key 1 is not an Ed25519",
		text + encode(t, ledger.KeyFile{{Purpose: ledger.LedgerKey, Key: public("a")}}): "both purposes",
	} {
		if _, err := ledger.ParseKeyFile([]byte(variant)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
