package importer

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

// outcome is all that reading a file gave.
type outcome struct {
	events  []audit.Submission
	lines   []int
	rejects []Reject
	names   []string
	report  *Report // the last member's
	err     error   // the first
}

func (o *outcome) Add(_ context.Context, e *audit.Submission, origin Origin) error {
	o.events, o.lines = append(o.events, *e), append(o.lines, origin.Line)
	return nil
}

func (o *outcome) Reject(origin Origin, cause error) error {
	o.rejects = append(o.rejects, Reject{Origin: origin, Cause: cause.Error()})
	return nil
}

func (*outcome) Flush(context.Context) error { return nil }

func (o *outcome) actions() string {
	var actions []string
	for _, e := range o.events {
		actions = append(actions, e.Action)
	}
	return strings.Join(actions, " ")
}

func readSource(t testing.TB, source Source, s Settings) *outcome {
	t.Helper()
	options, err := s.Options()
	if err != nil {
		t.Fatal(err)
	}
	o := &outcome{}
	for member, err := range Members(t.Context(), source, io.Discard) {
		if o.names = append(o.names, member.Name()); err == nil {
			o.report, err = Read(t.Context(), member, options, o, io.Discard)
		}
		o.err = cmp.Or(o.err, err)
	}
	return o
}

func read(t testing.TB, file string, s Settings) *outcome {
	t.Helper()
	return readSource(t, FileSource("log", strings.NewReader(file), int64(len(file))), s)
}

func readClean(t testing.TB, file string, s Settings) *outcome {
	t.Helper()
	o := read(t, file, s)
	if o.err != nil || o.rejects != nil {
		t.Fatalf("error %v, rejects %.500v", o.err, o.rejects)
	}
	return o
}

// wantRefusal checks that a file is refused whole, with these words in the message or the hint.
func wantRefusal(t *testing.T, o *outcome, words ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*audit.Error](o.err)
	if _, isFileError := errors.AsType[*FileError](o.err); !ok || !isFileError || o.events != nil {
		t.Fatalf("got error %v and %d events, want the file refused", o.err, len(o.events))
	}
	for _, word := range words {
		if said := refusal.Message + " / " + refusal.Hint; !strings.Contains(said, word) {
			t.Errorf("%q does not say %q", said, word)
		}
	}
}

func encoded(enc encoding.Encoding, s string) string {
	out, err := enc.NewEncoder().String(s)
	if err != nil {
		panic(err)
	}
	return out
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, s)
	if err = errors.Join(err, w.Close()); err != nil {
		panic(err)
	}
	return b.String()
}

const (
	cleanHeader = "time,user,action,result,ip,note\n"
	cleanRows   = "2026-03-02 10:15:04,zoë@example.com,role.grant,success,192.0.2.7,“5 €”\n" +
		"2026-03-14 23:00:00,auditor@example.com,login,denied,192.0.2.8,\"two\nlines\"\n"
	cleanCSV = cleanHeader + cleanRows

	firstJSON  = `{"time":"2026-03-02 10:15:04","user":"zoë@example.com","action":"role.grant","result":"success","ip":"192.0.2.7","note":"“5 €”"}`
	secondJSON = `{"note":"two\nlines","time":"2026-03-14 23:00:00","user":"auditor@example.com","action":"login","result":"denied","ip":"192.0.2.8"}`
	cleanLines = firstJSON + "\n" + secondJSON + "\n"
	cleanArray = "[" + firstJSON + "," + secondJSON + "]"
)

func savedForms() map[string]string {
	swap := func(s string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(s) }
	dates := func(first, second string) string {
		return swap(cleanCSV, "2026-03-02 10:15:04", first, "2026-03-14 23:00:00", second)
	}
	return map[string]string{
		"BOM":                   bom + cleanCSV,
		"BOM and quotes":        bom + `"time"` + cleanCSV[4:],
		"UTF-16":                encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), cleanCSV),
		"UTF-16 big-endian":     encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanCSV),
		"UTF-16 without BOM":    encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), cleanCSV),
		"Windows-1252":          encoded(charmap.Windows1252, cleanCSV),
		"CRLF":                  swap(cleanCSV, "\n", "\r\n"),
		"CR":                    swap(cleanCSV, "\n", "\r"),
		"no final newline":      strings.TrimSpace(cleanCSV),
		"semicolons":            swap(cleanCSV, ",", ";"),
		"tabs":                  swap(cleanCSV, ",", "\t"),
		"bars":                  swap(cleanCSV, ",", "|"),
		"spaces after commas":   swap(cleanCSV, ",", ", "),
		"trailing separator":    swap(cleanCSV, "note\n", "note,\n", "”\n", "”,\n", "\"\n", "\",\n"),
		"sep line":              "sep=^\n" + swap(cleanCSV, ",", "^"),
		"#TYPE line":            "#TYPE System.Management.Automation.PSCustomObject\r\n" + cleanCSV,
		"title":                 "[Audit report], \"March\n\nDate,2026-04-01\n,,,,,\n" + cleanCSV,
		"empty rows":            "\n" + cleanHeader + "\n,,,,,\n  \n" + cleanRows + ",,,,,\n\n",
		"header again":          cleanHeader + bom + cleanCSV,
		"header changes":        "action,time,user\n" + cleanCSV,
		"header case":           " Time ,USER,Action ,Result,IP,  Note\n" + cleanRows,
		"date and time apart":   "date," + dates("2026-03-02,10:15:04", "2026-03-14,11:00 PM"),
		"day first":             dates("02/03/2026 10:15:04", "14/03/2026 23:00"),
		"month first":           dates("3/2/2026 10:15:04 AM", "3/14/2026 11:00:00 PM"),
		"two-digit years":       dates("3/2/26 10:15:04", "3/14/26 23:00"),
		"epoch seconds":         dates("1772446504", "1773529200"),
		"epoch milliseconds":    dates("1772446504000", "1773529200000"),
		"code fence":            "```csv\n" + cleanCSV + "```\n",
		"JSON in a code fence":  "```json\n" + cleanArray + "\n```",
		"gzip":                  gzipped(cleanCSV),
		"gzip in two parts":     gzipped(cleanHeader) + gzipped(cleanRows),
		"ZIP":                   zipped("logs/", "", "logs/a.csv", cleanCSV, "__MACOSX/logs/._a.csv", "\x00", "logs/.DS_Store", "\x00"),
		"ZIP of gzip, unsorted": zipped("b.json.gz", gzipped(secondJSON), "a.json", firstJSON),
		"JSON lines":            cleanLines,
		"JSON lines, joined":    bom + firstJSON + "\r\n\r\n" + bom + secondJSON,
		"JSON with escapes":     swap(cleanLines, "ë", `\u00eb`),
		"JSON in UTF-16":        encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), cleanArray),
		"JSON in Windows-1252":  encoded(charmap.Windows1252, cleanArray),
		"JSON array":            cleanArray,
		"JSON indented":         swap(cleanArray, "{", "\n  {\n    ", `","`, "\",\n    \"", "}", "\n  }", "]", "\n]\n"),
		"JSON pages":            "[" + firstJSON + "]\n[]\n[" + secondJSON + "]",
		"JSON trailing comma":   swap(cleanArray, "]", ",]"),
		"JSON envelope":         `{"total":2,"tags":["a"],"auditLog":` + cleanArray + `,"next":{"page":null}}`,
		"JSON envelopes":        `{"Records":[` + firstJSON + `]}{"Records":[]}{"Records":[` + secondJSON + `]}`,
		"JSON in two arrays":    `{"items":[` + firstJSON + `],"more":[` + secondJSON + `]}`,
	}
}

func TestFileAsPeopleSaveItGivesTheSameEvents(t *testing.T) {
	want := readClean(t, cleanCSV, Settings{}).events
	if len(want) != 2 || want[0].Actor != "zoë@example.com" || want[0].Time.Unix() != 1772446504 ||
		string(want[1].Details) != `{"note":"two\u000alines","result":"denied"}` {
		t.Fatalf("the clean file gave %+v", want)
	}
	for name, file := range savedForms() {
		t.Run(name, func(t *testing.T) {
			o := readClean(t, file, Settings{})
			if !reflect.DeepEqual(o.events, want) {
				t.Errorf("got  %+v\nwant %+v", o.events, want)
			}
			if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(file))); o.report.SHA256 != sum || o.report.Size != int64(len(file)) {
				t.Errorf("reported %d bytes with hash %s, want %d with %s", o.report.Size, o.report.SHA256, len(file), sum)
			}
		})
	}
}

func TestReadsMayEndAnywhere(t *testing.T) {
	padding := strings.Repeat("\n", headBytes)
	for _, file := range []string{cleanHeader + strings.Repeat(padding, 4) + cleanRows, `{"Records":` + padding + cleanArray + "}"} {
		source := FileSource("log", strings.NewReader(file), int64(len(file)))
		source.content = iotest.OneByteReader(source.content)
		if o := readSource(t, source, Settings{}); o.err != nil || o.rejects != nil || o.actions() != "role.grant login" {
			t.Errorf("got %q, rejects %v, error %v", o.actions(), o.rejects, o.err)
		}
	}
}

func TestReportSaysWhatWasAssumed(t *testing.T) {
	file := encoded(charmap.Windows1252, "date;action\n03.04.2026;café\n")
	said := strings.Join(readClean(t, file, Settings{Reading: audit.Reading{TZ: "Europe/Berlin"}}).report.Assumptions, "\n")
	for _, want := range []string{"Europe/Berlin", "midnight", "day/month/year", "Windows-1252"} {
		if !strings.Contains(said, want) {
			t.Errorf("%q does not mention %s", said, want)
		}
	}
	if said := readClean(t, "time,action\n2026-03-02T10:15:04Z,a\n", Settings{}).report.Assumptions; said != nil {
		t.Errorf("nothing was assumed, but the report says %q", said)
	}
}

func TestAnotherEncodingCanBeNamed(t *testing.T) {
	o := readClean(t, encoded(japanese.ShiftJIS, "time,action\n2026-03-02,表示\n"), Settings{Encoding: "shift_jis"})
	if o.actions() != "表示" {
		t.Errorf("got %q", o.actions())
	}
}

func TestBadRecordDoesNotStopTheRest(t *testing.T) {
	event := func(action string) string { return `{"time":"2026-03-02T10:15:04Z","action":"` + action + `"}` }
	lines := func(bad string) string { return event("a") + "\n" + bad + "\n" + event("b") + "\n" + event("c") + "\n" }
	array := func(bad string) string {
		return "[\n" + event("a") + "," + bad + "," + event("b") + "," + event("c") + "]"
	}
	rows := func(bad string) string {
		return "time,action\n" + bad + "\n2026-03-02,a\n2026-03-02,\"b\"\n2026-03-02,c\n"
	}
	huge := strings.Repeat("x", maxRecordBytes)
	for name, c := range map[string]struct{ file, cause string }{
		"line cut in a text":     {lines(`{"time":"2026-03`), "not valid JSON"},
		"line cut after a colon": {lines(`{"time":`), "not valid JSON"},
		"line cut in an array":   {lines(`{"time":[1,`), "not valid JSON"},
		"line of prose":          {lines(`[INFO] rotating`), "not a JSON object"},
		"first line cut":         {"\n" + `me":"x"}` + "\n" + lines(""), "not a JSON object"},
		"no time":                {lines(`{"action":"x"}`), "no time"},
		"no action":              {lines(`{"time":"2026-03-02"}`), "no action"},
		"no action, empty list":  {"\n" + `{"time":"2026-03-02","items":[]}` + "\n" + lines(""), "no action"},
		"31 September":           {lines(`{"time":"2017-09-31T22:23:07Z","action":"x"}`), `"2017-09-31T22:23:07Z" is not a date that exists`},
		"too deep":               {lines(`{"a":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + `}`), "64 levels"},
		"too long":               {array(event(huge)), "4 MiB"},
		"NaN in an array":        {array(`{"time":NaN}`), "invalid character 'N'"},
		"lost quote in an array": {array(`{"time":"2026,"action":"x"}`), "not valid JSON"},
		"lost brace in an array": {array(`{"time":"2026"`), "not valid JSON"},
		"null in an array":       {array(`null`), "not a JSON object"},
		"array cut short":        {strings.TrimSuffix(array(""), "]"), "records may be missing"},
		"envelope cut short":     {`{"Records":` + array(""), "records may be missing"},
		"open quote":             {rows(`2026-03-02,"x`), "quote"},
		"too many cells":         {rows(`2026-03-02,x,y`), "2 columns, but the row has 3"},
		"too few cells":          {rows(`2026-03-02`), "2 columns, but the row has 1"},
		"totals row":             {rows(`Total,3`), `time "Total" is not a date`},
		"row too long":           {rows(`2026-03-02,` + huge), "4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			o := read(t, c.file, Settings{})
			if o.err != nil || o.actions() != "a b c" || len(o.rejects) != 1 {
				t.Fatalf("got %.100q, rejects %.100v, error %v", o.actions(), o.rejects, o.err)
			}
			if r := o.rejects[0]; r.Name != "log" || r.Line != 2 || !strings.Contains(r.Cause, c.cause) || !strings.Contains(c.file, r.Record) {
				t.Errorf("got %.200v, want line 2 and %q", r, c.cause)
			}
		})
	}
}

func TestLinesAreCountedAsAnEditorDoes(t *testing.T) {
	o := readClean(t, "Title\r\n\r\n"+cleanCSV+cleanRows, Settings{})
	if want := []int{4, 5, 7, 8}; !slices.Equal(o.lines, want) {
		t.Errorf("got lines %v, want %v", o.lines, want)
	}
}

func TestRejectInAnArrayOnOneLineSaysWhichRecordItIs(t *testing.T) {
	o := read(t, "["+firstJSON+","+secondJSON+",{}]", Settings{})
	if len(o.rejects) != 1 || o.rejects[0].Line != 1 || o.rejects[0].Place != 3 {
		t.Errorf("got %+v", o.rejects)
	}
}

func BenchmarkCloudTrail(b *testing.B) {
	file := `{"Records":[` + strings.Repeat(cloudTrailRecord+",", 20_000) + cloudTrailRecord + "]}"
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		readClean(b, file, Settings{})
	}
}

func TestDamagedGzipGivesItsWholeRecordsAndAnError(t *testing.T) {
	file := "time,action\n"
	for i := range 3000 {
		file += fmt.Sprintf("2026-03-02,%x\n", sha256.Sum256([]byte{byte(i), byte(i >> 8)}))
	}
	packed := gzipped(file)
	o := read(t, packed[:len(packed)*3/4], Settings{})
	if _, ok := errors.AsType[*FileError](o.err); !ok || len(o.events) < 1000 || o.report.SHA256 == "" {
		t.Fatalf("got %d events, hash %q, error %v", len(o.events), o.report.SHA256, o.err)
	}
	if last := o.events[len(o.events)-1].Action; len(last) != 64 {
		t.Errorf("the last event is cut short: %q", last)
	}
}

func TestFileThatCannotBeReadIsRefusedWithAHint(t *testing.T) {
	wantRefusal(t, read(t, "Wann,Wer,Was\n2026-03-02,a,b\n", Settings{}), "Wann, Wer, Was", "--map time=COLUMN,action=COLUMN")
	wantRefusal(t, read(t, `{"time":"2026-03-02","what":"b"}`, Settings{}), "time, what", "--map action=COLUMN")
	wantRefusal(t, read(t, `{"time":{"at":"2026-03-02"},"action":{"kind":"b"}}`, Settings{}), "time.at, action.kind", "--map time=COLUMN,action=COLUMN")
	wantRefusal(t, read(t, "timestamp,message\n1772446504000,started\n", Settings{}), "timestamp, message", "--map action=COLUMN")
	wantRefusal(t, read(t, cleanCSV, Settings{Reading: audit.Reading{Map: []string{"actor=Usr"}}}), `"Usr"`)
	wantRefusal(t, read(t, cleanLines, Settings{Reading: audit.Reading{Map: []string{"actor=Usr"}}}), `"Usr"`)
	wantRefusal(t, read(t, cleanLines, Settings{Reading: audit.Reading{Format: "okta"}}), "does not look like okta")
	wantRefusal(t, read(t, "\xd0\xcf\x11\xe0rest", Settings{}), "Excel 97", "CSV")
	wantRefusal(t, read(t, "Dear auditor\n", Settings{}), "neither JSON nor a table")
}

func TestFileWithoutRecordsGetsAWarningAndNoError(t *testing.T) {
	for _, file := range []string{"", "\n", "[]", `{"Records":[]}`, `[{"records":[]}]`, cleanHeader, zipped(), workbookOf(t, nil)} {
		if o := readClean(t, file, Settings{}); o.events != nil || o.report.SHA256 == "" || !slices.Equal(o.report.Warnings(), []string{"has no records"}) {
			t.Errorf("%q gave %v, hash %q and warnings %q", file, o.events, o.report.SHA256, o.report.Warnings())
		}
	}
}

func TestPipeIsReadBeyondItsLookahead(t *testing.T) {
	source := PipeSource(t.Context(), "-", strings.NewReader(firstJSON+strings.Repeat("\n", lookaheadBytes)+secondJSON))
	if o := readSource(t, source, Settings{}); o.err != nil || o.actions() != "role.grant login" {
		t.Errorf("got %q and %v", o.actions(), o.err)
	}
}

func TestWrongSettingNamesItsFlag(t *testing.T) {
	for flag, readings := range map[string][]audit.Reading{
		"--format":        {{Format: "syslog"}},
		"--tz":            {{TZ: "Mars/Olympus"}},
		"--date-order":    {{DateOrder: "us"}},
		"--repeated-hour": {{RepeatedHour: "both"}},
		"--map":           {{Map: []string{"actor"}}, {Map: []string{"colour=a"}}, {Map: []string{"time="}}, {Map: []string{"id=a", "id=b"}}},
		"--encoding":      {{}}, // only the encoding is wrong
	} {
		for _, r := range readings {
			if _, err := (Settings{Reading: r, Encoding: "morse"}).Options(); err == nil || !strings.HasPrefix(err.Error(), flag) {
				t.Errorf("%+v gave %v", r, err)
			}
		}
	}
}

func TestSecretColumnKeepsTheCapitalsThatMarkIt(t *testing.T) {
	e := readClean(t, "time,action,AdminPwd,UserJWT (Old),Admin Pwd,NextToken,tOTP\n2026-03-02,a,1,2,3,4,5", Settings{}).events[0]
	if want := `{"AdminPwd":"1","UserJWT (Old)":"2","admin pwd":"3","nexttoken":"4","totp":"5"}`; string(e.Details) != want {
		t.Errorf("got %s, want %s", e.Details, want)
	}
}

func TestFilesReadWithTheSameOptionsShareNoState(t *testing.T) {
	options, err := Settings{}.Options()
	test.Must(t, err)
	var o outcome
	for _, file := range []string{datesFile("13/04/2026"), datesFile("04/13/2026")} {
		_, err := Read(t.Context(), FileSource("log", strings.NewReader(file), int64(len(file))), options, &o, io.Discard)
		test.Must(t, err)
	}
	if len(o.events) != 2 || !reflect.DeepEqual(o.events[0], o.events[1]) {
		t.Errorf("got %+v, rejects %v; want one event twice, with the same dedupe key", o.events, o.rejects)
	}
}
