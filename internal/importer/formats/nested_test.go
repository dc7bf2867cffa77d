package formats_test

import (
	"strings"
	"testing"

	"exhibit/internal/audit"
)

func TestCallerIsFoundInNestedObjectsButNotInWhatWasActedOn(t *testing.T) {
	for members, want := range map[string][3]string{
		`"actor":{"type":"user","user":{"id":"u1","email":"ops@example.com"}}`:                  {ops},
		`"context":{"auth":{"login":"ops"},"http":{"ip":"192.0.2.7","ua":"cli/2.1"}}`:           {"ops", address, agent},
		`"data":{"user":{"email":"dev@example.com"},"performedBy":{"id":7}}`:                    {"7"},
		`"payload":"{\"username\":\"ops\",\"ip_address\":\"192.0.2.7\"}"`:                       {"ops", address},
		`"author":{"name":"ops"},"request":{"user_agent":{"original":"cli/2.1"}}`:               {"ops", "", agent},
		`"hop":{"X-Forwarded-For":"198.51.100.1","remote_addr":"192.0.2.7"}`:                    {"", address},
		`"user":"","context":{"actor":"dev","ip":"192.0.2.7"}`:                                  {"", address},
		`"target":{"user":{"email":"dev@example.com"},"ip":"203.0.113.9"}`:                      {},
		`"data":{"author":{"name":"dev"},"email":"dev@example.com","ip":"dynamic","user":true}`: {},
	} {
		e := convertAll(t, `{"time":`+at+`,"action":"a",`+members+"}", audit.Reading{}).events[0]
		if got := [3]string{e.Actor, e.SourceIP, e.UserAgent}; got != want {
			t.Errorf("%s gave %q, want %q", members, got, want)
		}
		wantNone(t, string(e.Details), address, agent, "198.51.100.1")
	}
}

func TestMapReachesIntoArraysAndJSONTextAndTakesAConstant(t *testing.T) {
	const record = `{"time":` + at + `,"action":"a","tags":["x","y","z"],"people":[{"role":"owner","id":"u1"},{"role":"guest","id":"u2"}],` +
		`"body":"{\"by\":[{\"name\":\"ops\"}]}"}`
	for path, want := range map[string]string{
		"people.id": "u1", "people[1].id": "u2", "people.1.id": "u2", "tags[-1]": "z", "people[role=guest].id": "u2",
		"body.by[0].name": "ops", "const:cron": "cron", "const:team+tags.1": "team y",
	} {
		e := convertAll(t, record, audit.Reading{}, "actor="+path).events[0]
		if e.Actor != want || !strings.Contains(string(e.Details), `["x","y","z"]`) {
			t.Errorf("%s gave %q with %s, want %q", path, e.Actor, e.Details, want)
		}
	}
	for _, path := range []string{"tags[3]", "tags[-4]", "people[role=admin].id", "body.to", "action[0]"} {
		if o := convert(t, record, audit.Reading{}, "actor="+path); len(o.rejects) != 1 || !strings.Contains(o.rejects[0].Error(), "not there") {
			t.Errorf("%s gave %v and %v", path, o.events, o.rejects)
		}
	}
}

func TestMapOfTheActionSetsAVendorsTableAsideUnlessItsFormatIsNamed(t *testing.T) {
	log := vendorCases["keycloak"].log
	for _, c := range []struct{ asked, mapping, want string }{
		{"", "action=type", "generic"}, {"keycloak", "action=type", "keycloak"}, {"", "action=const:login", "keycloak"}, {"", "actor=clientId", "keycloak"},
	} {
		if got := convertAll(t, log, audit.Reading{Format: c.asked}, c.mapping).format; got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
