package teleport

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

func TestEveryFormOfCheckpointKeepsAllDigits(t *testing.T) {
	const key = `{"SessionID":"s","EventIndex":9223372036854775807,"CreatedAt":1772446504,"CreatedAtDate":"2026-03-02"}`
	for checkpoint, want := range map[string]string{
		`{"date":"2026-03-02","iterator":` + string(encode(key)) + `,"event_key":"ab"}`: key,
		`{"date":"2026-03-02","iterator":{"SessionID":{"B":null,"N":null,"S":"s"},"EventIndex":{"N":"9223372036854775807","S":null},
			"CreatedAt":{"N":"1772446504"},"CreatedAtDate":{"S":"2026-03-02"}}}`: key,
		`{"date":"2026-03-03","iterator":` + string(encode(key)) + `}`: "",
		`{"date":"2026-03-02"}`:                 "",
		`{"date":"2026-03-02","iterator":""}`:   "",
		`{"date":"2026-03-02","iterator":null}`: "",
	} {
		if p, err := ParsePosition([]byte(checkpoint)); err != nil || p.Date.String() != "2026-03-02" || p.Iterator() != want {
			t.Errorf("%s gives %s %s, %v", checkpoint, p.Date, p.Iterator(), err)
		}
	}
	for _, checkpoint := range []string{
		`[]`, `{}`, `{"date":"March"}`, `{"date":"2026-03-02","iterator":"x"}`, `{"date":"2026-03-02","iterator":{"SessionID":{"S":"s"}}}`,
		`{"date":"2026-03-02","iterator":` + string(encode(strings.Replace(key, "9223372036854775807", "9.223372036854776e18", 1))) + `}`,
	} {
		if _, err := ParsePosition([]byte(checkpoint)); err == nil {
			t.Errorf("%s is accepted", checkpoint)
		}
	}
}

func TestRecordIsTheItemsEventAsJSON(t *testing.T) {
	fields := &types.AttributeValueMemberM{Value: item{
		"time": text("t"), "event": text("<e>"), "ei": number("9223372036854775807"), "ok": &types.AttributeValueMemberBOOL{Value: true},
		"list": &types.AttributeValueMemberL{Value: []types.AttributeValue{&types.AttributeValueMemberNULL{Value: true}, number("-0.5")}},
		"set":  &types.AttributeValueMemberSS{Value: []string{"b", "a"}},
	}}
	for want, it := range map[string]item{
		`{"ei":9223372036854775807,"event":"<e>","list":[null,-0.5],"ok":true,"set":["a","b"],"time":"t"}`: {attrMap: fields, attrJSON: text("{}")},
		`{"time":"t", "event":"e"}`:                           {attrJSON: text(`{"time":"t", "event":"e"}`)},
		`{"event":"e","n":1.0,"time":"2026-03-02T10:15:04Z"}`: {attrJSON: text(`{"n":1.0}`), attrCreated: number("1772446504"), attrType: text("e")},
		`{"cut":`: {attrJSON: text(`{"cut":`)},
	} {
		if got := string(recordOf(it).JSON); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
