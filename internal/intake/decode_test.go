package intake_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/test"
)

func TestDecodeTakesExactlyOneValidEvent(t *testing.T) {
	good := event(`"id":"a"`)
	for _, data := range []string{
		"", good + good, "[" + good + "]", good[:20], "{}", event(`"status":"ok"`), event(`"Identity":"AA=="`),
		event(`"details":` + strings.Repeat("[", 65) + strings.Repeat("]", 65)),
	} {
		if _, err := intake.Decode([]byte(data)); audit.CodeOf(err) != audit.CodeInvalidEvent {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

// FuzzDecode compares the decoder with encoding/json, and checks that
// a body is either stored whole and clean, or refused with its lines.
func FuzzDecode(f *testing.F) {
	good := event(`"actor":"a\u0000\ud800\ud83d\ude00` + "\xff" + `","details":[1e400,{"token":"a"}]`)
	for _, seed := range []string{fullEvent, good, good + good, "[" + good + "," + good + "]", good + "{\n" + good, "[]", "\xef\xbb\xbf{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		events, err := submit(t, acme, string(body))
		if err != nil {
			checkRefusal(t, body, err)
		}
		for _, e := range events {
			for _, text := range e.Texts() {
				if !utf8.ValidString(*text) || strings.ContainsFunc(*text, unicode.IsControl) {
					t.Errorf("%q is not fit to store", *text)
				}
			}
			if e.Details != nil && (!json.Valid(e.Details) || !utf8.Valid(e.Details)) {
				t.Errorf("details %q are not fit to store", e.Details)
			}
		}

		got, err := intake.Decode(body)
		if err != nil {
			return
		}
		if len(events) != 1 {
			t.Errorf("one event to Decode is %d to SubmitJSON", len(events))
		}
		var want struct {
			audit.Submission
			Time string `json:"time"` // intake reads more forms of it
		}
		test.Must(t, json.Unmarshal(bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")), &want))
		if want.Submission.Time = got.Time; string(want.Details) == "null" {
			want.Details = nil
		}
		for field, value := range reflect.ValueOf(&got).Elem().Fields() {
			if field.Type.Kind() == reflect.String {
				value.SetString(string([]rune(value.String()))) // intake replaces the remaining invalid Unicode
			}
		}
		if !reflect.DeepEqual(got, want.Submission) {
			t.Errorf("got %+v, and encoding/json %+v", got, want.Submission)
		}
	})
}

func checkRefusal(t *testing.T, body []byte, err error) {
	t.Helper()
	refusal, ok := errors.AsType[*audit.Error](err)
	if !ok {
		t.Fatalf("bad input gave an internal error: %v", err)
	}
	line, index := 1, -1
	for _, e := range refusal.Events {
		if e.Line < line || e.Line > 1+bytes.Count(body, []byte("\n")) || e.Index <= index {
			t.Errorf("refusals are out of place: %+v", refusal.Events)
		}
		line, index = e.Line, e.Index
	}
}
