package evidence

import (
	"encoding/csv"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"exhibit/internal/audit"
)

var formula = regexp.MustCompile(`(^|;)[\s\p{Z}"\x{200B}\x{200D}\x{2060}\x{FEFF}]*[=+\-@＝＋－＠]`)

func TestFormulaGuardIsSafeAndReversible(t *testing.T) {
	runes := []rune(";;;'\"=+-@＝＋－＠ \t\u00a0\u3000\u200b\u200d\u2060\ufeff,a1é")
	rapid.Check(t, func(t *rapid.T) {
		for _, value := range rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom(runes)), 20, 20).Draw(t, "values") {
			row := string(CodecFor(audit.Options{}).Append(nil, &audit.Event{Actor: value}, 0))
			cells, err := csv.NewReader(strings.NewReader(row)).Read()
			if err != nil {
				t.Fatalf("%q is not CSV: %v", row, err)
			}
			// A spreadsheet that splits at semicolons sees the row as it is written.
			if cell := cells[2]; formula.MatchString(cell) || formula.MatchString(row) {
				t.Fatalf("%q is written as %q, which holds a formula", value, cell)
			}
			parts := strings.Split(cells[2], ";")
			for i := range parts {
				parts[i] = strings.TrimPrefix(parts[i], "'")
			}
			var e audit.Event
			if _, err := CodecFor(audit.Options{}).Parse(row, &e); err != nil || e.Actor != value || strings.Join(parts, ";") != value {
				t.Fatalf("%q is written as %q and read as %q: %v", value, cells[2], e.Actor, err)
			}
		}
	})
}

func TestFormulaGuardLeavesOrdinaryValuesAlone(t *testing.T) {
	for _, value := range []string{"auditor@example.com", "a-b", "it's; fine", " x=1", "名前"} {
		if got := guard(value); got != value {
			t.Errorf("%q becomes %q", value, got)
		}
	}
}
