package audit_test

import (
	"errors"
	"strings"
	"testing"

	"exhibit/internal/audit"
)

func TestATenantAdmitsExactlyWhatItCanKeep(t *testing.T) {
	now := at(t, "2026-03-31T12:00:00Z")
	purged := map[audit.Day]bool{at(t, "2026-03-10T00:00:00Z").Day(): true}
	for _, c := range []struct {
		retention  int
		time, code string
	}{
		{30, "2026-03-01T12:00:00Z", ""},
		{30, "2026-03-01T11:59:59.999999Z", audit.CodeBeyondRetention},
		{30, "2026-04-01T12:00:00Z", ""},
		{30, "2026-04-01T12:00:00.000001Z", audit.CodeInFuture},
		{0, "0001-01-01T00:00:00Z", ""},
		{0, "2026-03-10T23:59:59.999999Z", audit.CodeDayPurged},
		{0, "2026-03-11T00:00:00Z", ""},
	} {
		events := []audit.Event{{Key: audit.Key{Time: now}}, {Key: audit.Key{Time: at(t, c.time)}}}
		err := audit.Tenant{RetentionDays: c.retention}.Admit(events, now, purged)
		if audit.CodeOf(err) != c.code {
			t.Errorf("%s under %d days gave %v, want code %q", c.time, c.retention, err, c.code)
		}
		if e, ok := errors.AsType[*audit.Error](err); ok && (len(e.Events) != 1 || e.Events[0].Index != 1) {
			t.Errorf("%s: the refusal names %+v", c.time, e.Events)
		}
	}
}

func TestNoClientCanNameTheTrailOrAPath(t *testing.T) {
	for name, want := range map[string]bool{
		"a": true, "team-7": true, "Acme": true, "org_01HX": true, strings.Repeat("a", 63): true,
		"": false, audit.TrailTenant: false, "_a": false, "%41": false, "É": false, "..": false, "a/b": false, "a\n": false, strings.Repeat("a", 64): false,
	} {
		if audit.ValidTenantName(name) != want {
			t.Errorf("%q is valid: %t", name, !want)
		}
	}
}

func TestTenantsThatDifferInCaseHaveFoldersThatDifferInMore(t *testing.T) {
	taken := map[string]string{}
	for name, want := range map[string]string{
		"acme": "acme", "team-7": "team-7", audit.TrailTenant: "_system", "a_b": "a_b",
		"Acme": "%41cme", "acmE": "acm%45", "41cme": "41cme", "JZ": "%4A%5A",
	} {
		folder := audit.TenantFolder(name)
		if folder != want || audit.TenantOfFolder(folder) != name {
			t.Errorf("%s has the folder %s, which is read as %s", name, folder, audit.TenantOfFolder(folder))
		}
		if other, met := taken[strings.ToLower(folder)]; met {
			t.Errorf("%s and %s share a folder", name, other)
		}
		taken[strings.ToLower(folder)] = name
	}
}

func TestEachRoleIncludesOnlyWhatItShould(t *testing.T) {
	for role, want := range map[audit.Role]string{
		audit.Writer: "writer", audit.Reader: "reader", audit.Auditor: "reader auditor", audit.Admin: "writer reader auditor admin",
		audit.Operator: "writer reader auditor admin operator", "": "", "root": "",
	} {
		for _, other := range []audit.Role{audit.Writer, audit.Reader, audit.Auditor, audit.Admin, audit.Operator} {
			if role.Includes(other) != strings.Contains(want, string(other)) {
				t.Errorf("%q includes %s: %t", role, other, role.Includes(other))
			}
		}
		if role.Valid() != (want != "") {
			t.Errorf("%q is valid: %t", role, role.Valid())
		}
	}
}
