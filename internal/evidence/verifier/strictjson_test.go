package verifier

import (
	"reflect"
	"strings"
	"testing"

	"exhibit/internal/evidence"
)

func TestJSONThatParsersCouldReadDifferentlyIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		`{"tenant":"a","tenant":"a"}`:          `"tenant" is repeated`,
		`{"tenant":"a","t\u0065nant":"b"}`:     `"tenant" is repeated`,
		`{"files":[{"size":1,"size":2}]}`:      `"size" is repeated`,
		`{"complete":true}`:                    "unknown field",
		`{"filter":{"other":"a"}}`:             "unknown field",
		`{"Tenant":"a"}`:                       "unknown field",
		`{"export-id":"a"}`:                    "unknown field",
		`{"files":[{"ſize":1}]}`:               "unknown field",
		`{} {}`:                                "not JSON",
		`{"tenant":"a",}`:                      "not JSON",
		"\uFEFF{}":                             "not JSON",
		`{"record_count":1.0}`:                 "cannot unmarshal number",
		`{"record_count":9223372036854775808}`: "cannot unmarshal number",
		`{"record_count":"1"}`:                 "cannot unmarshal string",
		`{"public_key":"AQ"}`:                  "base64",
		`{"files":[{"sha256":"00"}]}`:          "64 hex digits",
		`{"files":[{"sha256":[0]}]}`:           "cannot unmarshal array",
	} {
		if _, err := decodeStrict[evidence.Manifest]([]byte(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v, want %q", text, err, words)
		}
	}
}

func TestJSONThatRelease1AcceptedIsReadTheSame(t *testing.T) {
	for text, want := range map[string]evidence.Manifest{
		"{\"t\\u0065nant\":\"a\"}\r\n":                          {Tenant: "a"},
		"{\"reason\":\"a\xffb\"}":                               {Reason: "a\uFFFDb"},
		`{"reason":"a\ud800b"}`:                                 {Reason: "a\uFFFDb"},
		`{"tenant":null,"from":null,"files":[{"sha256":null}]}`: {Files: []evidence.File{{}}},
		`{"public_key":"AQ\r\nI="}`:                             {PublicKey: []byte{1, 2}},
		`{"public_key":[1,2]}`:                                  {PublicKey: []byte{1, 2}},
		`{"record_count":9223372036854775807}`:                  {RecordCount: 1<<63 - 1},
	} {
		if got, err := decodeStrict[evidence.Manifest]([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v: %v", text, got, err)
		}
	}
}

func TestNumberOfJSONValuesIsBounded(t *testing.T) {
	// The outer object, the array and the last step are three of the values.
	const last = maxJSONValues - 3
	steps := func(n int) []byte { return []byte(`{"steps":[` + strings.Repeat("{},", n) + "{}]}") }
	if _, err := decodeStrict[evidence.Days](steps(last)); err != nil {
		t.Errorf("the largest number gives %v", err)
	}
	if _, err := decodeStrict[evidence.Days](steps(last + 1)); err == nil || !strings.Contains(err.Error(), "too many values") {
		t.Errorf("one more gives %v", err)
	}
}
