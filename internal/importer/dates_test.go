package importer

import (
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
)

func datesFile(dates ...string) string { return "date,action\n" + strings.Join(dates, ",a\n") + ",a\n" }

func TestDateOrderIsSettledByAnyDateInTheFile(t *testing.T) {
	far := strings.Split(strings.Repeat("03/04/2026 ", 6000)+"13/04/2026", " ")
	for _, c := range []struct {
		order, want string
		dates       []string
	}{
		{"", "2026-04-03", far},
		{"", "2026-03-04", []string{"03/04/2026", "4/13/2026"}},
		{"", "2026-03-03", []string{"03/03/2026"}},
		{"", "2026-04-03", []string{"03.04.2026"}},
		{"", "2026-03-04", []string{"03.04.2026", "03.14.2026"}},
		{"dmy", "2026-04-03", []string{"03/04/2026"}},
		{"mdy", "2026-03-04", []string{"03/04/2026"}},
		{"ymd", "2026-03-14", []string{"26-03-14"}},
	} {
		o := readClean(t, datesFile(c.dates...), Settings{Reading: audit.Reading{DateOrder: c.order}})
		if got := o.events[0].Time.Format(time.DateOnly); got != c.want {
			t.Errorf("%s gave %s, want %s", c.dates[0], got, c.want)
		}
	}
}

func TestAmbiguousDatesStopTheFileAndNameTheFlag(t *testing.T) {
	wantRefusal(t, read(t, datesFile("03/03/2026", "03/04/2026"), Settings{}), `"03/04/2026" on line 3`, "--date-order")
	wantRefusal(t, read(t, datesFile("26-03-14"), Settings{}), "--date-order")
	wantRefusal(t, read(t, datesFile("13/04/2026", "04/13/2026"), Settings{}), "line 2", "line 3", "--date-order")

	pipe := PipeSource(t.Context(), "-", strings.NewReader(datesFile("03/03/2026")+strings.Repeat(strings.Repeat(" ", 1<<10)+"\n", lookaheadBytes>>10)))
	wantRefusal(t, readSource(t, pipe, Settings{}), "16 MiB", "--date-order")
}
