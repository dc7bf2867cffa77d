package formats

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

// A valid object keeps its meaning.
func FuzzParse(f *testing.F) {
	f.Add(`{"a":"\ud83d\ude00\ud800\u0041\"}"}`)
	f.Add(`{"z":[{"n":12345678901234567890.10},null,true],"a":{"b":"\n"}}`)
	decode := func(b []byte) (v map[string]any, err error) {
		dec := json.NewDecoder(bytes.NewReader(b))
		dec.UseNumber()
		err = dec.Decode(&v)
		return v, err
	}
	f.Fuzz(func(t *testing.T, line string) {
		record, err := Parse(line)
		if err != nil || !utf8.ValidString(line) {
			return
		}
		want, _ := decode([]byte(line))
		if got, err := decode(record.appendJSON(nil, true)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
