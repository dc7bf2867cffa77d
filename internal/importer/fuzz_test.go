package importer

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"exhibit/internal/intake"
)

// Whatever the file, every event is one that the server takes.
func FuzzRead(f *testing.F) {
	for _, file := range savedForms() {
		f.Add(file)
	}
	for _, c := range formatCases() {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		o := read(t, file, Settings{})
		if o.report.Records != len(o.events)+len(o.rejects) {
			t.Errorf("%d records gave %d events and %d rejects", o.report.Records, len(o.events), len(o.rejects))
		}
		for _, e := range o.events {
			line, err := encodeEvent(&e)
			if err == nil {
				_, err = intake.Decode(line)
			}
			if (err != nil && !strings.Contains(err.Error(), "deep")) || e.ID+e.DedupeKey == "" {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}

// A valid object keeps its meaning, and a broken line takes no other line with it.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{cloudTrailRecord, m365Record, `{"a":"\ud83d\ude00\ud800\u0041\"}"}`, `{"a":[`, `{"a":"`, `x`} {
		f.Add(seed)
	}
	decode := func(b []byte) (v map[string]any, err error) {
		dec := json.NewDecoder(bytes.NewReader(b))
		dec.UseNumber()
		err = dec.Decode(&v)
		return v, err
	}
	f.Fuzz(func(t *testing.T, line string) {
		if !utf8.ValidString(line) || strings.Contains(line, "\n") {
			return
		}
		const good = `{"good":true}` + "\n"
		r := &jsonReader{window: &window{source: strings.NewReader(good + line + "\n" + good + good)}, isRecord: func(*value) bool { return true }}
		var values []*value
		for rec, err := r.next(); err == nil; rec, err = r.next() {
			if rec.err == nil {
				values = append(values, rec.value)
			}
		}
		if n := len(values); n < 3 || !values[n-1].has("good") || !values[n-2].has("good") {
			t.Fatalf("the records after the line were lost: %d are left", n)
		}
		if len(values) == 4 && json.Valid([]byte(line)) && line[0] == '{' {
			want, _ := decode([]byte(line))
			if got, err := decode(values[1].appendJSON(nil, true)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %q and %v, want %q", got, err, want)
			}
		}
	})
}

// What encoding/csv writes comes back, but for the space around each cell.
func FuzzTable(f *testing.F) {
	f.Add("a", `say "b"`, "c,\nd", uint8(0))
	f.Add(`"`, "\t", " ;", uint8(2))
	f.Fuzz(func(t *testing.T, a, b, c string, pick uint8) {
		cells := []string{a, b, c}
		if all := a + " " + b + " " + c; !utf8.ValidString(all) || strings.ContainsAny(all, "\r"+bom) {
			return
		}
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = rune(separators[int(pick)%len(separators)])
		if err := w.WriteAll([][]string{cells}); err != nil {
			t.Fatal(err)
		}
		table := &tableReader{window: &window{buf: file.Bytes(), err: io.EOF}, separator: byte(w.Comma)}
		got, end, err := table.split()
		want := []string{strings.TrimSpace(a), strings.TrimSpace(b), strings.TrimSpace(c)}
		if err != nil || end != file.Len() || !slices.Equal(got, want) {
			t.Errorf("%q gave %q up to %d, and %v", file.String(), got, end, err)
		}
	})
}

// A time that is read at all is read again from its plainest spelling.
func FuzzTime(f *testing.F) {
	for _, list := range spellings {
		for _, s := range list {
			f.Add(s)
		}
	}
	f.Fuzz(func(t *testing.T, s string) {
		r := &timeReader{order: dayFirst}
		at, err := r.read(s, false)
		if err != nil {
			return
		}
		plain := at.UTC().Format(time.DateTime + ".000000000")
		if again, err := r.read(plain, false); err != nil || !again.Equal(at) {
			t.Errorf("%q gave %s, and that gave %v and %v", s, plain, again, err)
		}
	})
}
