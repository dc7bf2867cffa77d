package formats_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
)

const (
	cloudTrailRecord = `{"eventVersion":"1.09","eventTime":"2026-03-02T10:15:04Z","eventID":"e1","eventSource":"s3.amazonaws.com",` +
		`"eventName":"DeleteBucket","userIdentity":{"arn":"arn:aws:iam::1:user/ops"},"sourceIPAddress":"192.0.2.7","userAgent":"cli/2.1",` +
		`"errorCode":"AccessDenied","errorMessage":"Not from 192.0.2.7","requestID":"r1","requestParameters":{"bucketName":"ledgers"}}`
	m365Record = `{"CreationTime":"2026-03-02T10:15:04","Id":"e1","Operation":"UserLoginFailed","Workload":"Directory","ResultStatus":"Success",` +
		`"UserId":"ops@example.com","ObjectId":"app","ClientIP":"192.0.2.7:443","ActorIpAddress":"192.0.2.7",` +
		`"ExtendedProperties":[{"Name":"UserAgent","Value":"cli/2.1"}]}`
	teleportRecord = `{"time":"2026-03-02T10:15:04Z","event":"db.session.start","code":"TDB00W","user":"ops","sid":"s1",` +
		`"db_service":"billing","addr.remote":"192.0.2.7:5000","error":"no access"}`
)

func quoted(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

type formatCase struct {
	format, log string
	want        audit.Submission
}

func formatCases() map[string]formatCase {
	cloudTrail := audit.Submission{
		ID: "e1", Actor: "arn:aws:iam::1:user/ops", Action: "s3:DeleteBucket", Status: "failure", TargetType: "bucket", TargetID: "ledgers",
		RequestID: "r1", ErrorCode: "AccessDenied", ErrorPreview: "Not from [source_ip]", SourceIP: "192.0.2.7", UserAgent: "cli/2.1",
		Details: []byte(`{"eventName":"DeleteBucket","eventSource":"s3.amazonaws.com","eventVersion":"1.09",` +
			`"requestParameters":{"bucketName":"ledgers"},"userIdentity":{"arn":"arn:aws:iam::1:user/ops"}}`),
	}
	m365 := audit.Submission{
		ID: "e1", Actor: "ops@example.com", Action: "UserLoginFailed", Status: "failure", TargetType: "Directory", TargetID: "app",
		SourceIP: "192.0.2.7:443", UserAgent: "cli/2.1",
		Details: []byte(`{"ExtendedProperties":[{"Name":"UserAgent"}],"ResultStatus":"Success","Workload":"Directory"}`),
	}
	own := audit.Submission{
		Time: time.Unix(1772446504, 0).UTC(), ID: "e1", DedupeKey: "k", Actor: "ops", Action: "role.grant", Status: "unknown",
		TargetType: "user", TargetID: "u1", SessionID: "s1", RequestID: "r1", Reason: "OPS-1", ErrorCode: "c", ErrorPreview: "p",
		SourceIP: "192.0.2.7", UserAgent: "cli/2.1", Details: []byte(`{"z":12345678901234567890.10,"a":1,"a":2}`),
	}
	ownLine, _ := json.Marshal(own)
	return map[string]formatCase{
		"exhibit":           {"exhibit", string(ownLine), own},
		"cloudtrail":        {"cloudtrail", cloudTrailRecord, cloudTrail},
		"cloudtrail lookup": {"cloudtrail", `{"EventId":"e1","CloudTrailEvent":` + strconv.Quote(cloudTrailRecord) + `}`, cloudTrail},
		"cloudtrail sign-in": {
			"cloudtrail",
			`{"eventTime":"2026-03-02T10:15:04Z","eventSource":"signin.amazonaws.com","eventName":"ConsoleLogin",` +
				`"userIdentity":{"principalId":"P1"},"responseElements":{"ConsoleLogin":"Failure"}}`,
			audit.Submission{Actor: "P1", Action: "signin:ConsoleLogin", Status: "failure"},
		},
		"cloudtrail insight": {
			"cloudtrail",
			`{"eventVersion":"1.08","eventTime":"2026-03-02T10:15:04Z",` +
				`"insightDetails":{"eventSource":"kms.amazonaws.com","eventName":"Decrypt","insightType":"ApiErrorRateInsight"}}`,
			audit.Submission{Action: "cloudtrail:ApiErrorRateInsight", Status: "unknown", TargetType: "api", TargetID: "kms:Decrypt"},
		},
		"kubernetes": {
			"kubernetes",
			`{"auditID":"e1","verb":"create","requestReceivedTimestamp":"2026-03-02T10:15:04.000000Z","user":{"username":"ops"},` +
				`"impersonatedUser":{"username":"deployer"},"sourceIPs":["192.0.2.7","198.51.100.1"],"userAgent":"cli/2.1",` +
				`"objectRef":{"resource":"pods","subresource":"exec","namespace":"prod","name":"db-0"},"responseStatus":{"code":403,"reason":"Forbidden"}}`,
			audit.Submission{
				ID: "e1", Actor: "ops", Action: "create", Status: "failure", TargetType: "pods/exec", TargetID: "prod/db-0",
				Reason: "impersonating deployer", ErrorCode: "Forbidden", SourceIP: "198.51.100.1", UserAgent: "cli/2.1",
			},
		},
		"github": {
			"github",
			`{"@timestamp":1772446504000,"_document_id":"e1","action":"repo.destroy","actor":"ops","org":"o","repo":"o/r","actor_ip":"192.0.2.7"}`,
			audit.Submission{ID: "e1", Actor: "ops", Action: "repo.destroy", Status: "unknown", TargetType: "repo", TargetID: "o/r", SourceIP: "192.0.2.7"},
		},
		"github as CSV": {
			"github", "action,actor,user,org,repo,created_at\norg.add_member,ops,dev,o,,1772446504000\n",
			audit.Submission{Actor: "ops", Action: "org.add_member", Status: "unknown", TargetType: "user", TargetID: "dev"},
		},
		"okta": {
			"okta",
			`{"uuid":"e1","published":"2026-03-02T10:15:04.000Z","eventType":"user.session.start","actor":{"id":"00u","alternateId":"ops@example.com"},` +
				`"target":[{"id":"0oa","type":"App","alternateId":"unknown"}],"outcome":{"result":"DENY","reason":"POLICY"},` +
				`"client":{"ipAddress":"192.0.2.7","userAgent":{"rawUserAgent":"cli/2.1"}},"request":{"ipChain":[{"ip":"192.0.2.7"},{"ip":"198.51.100.1"}]}}`,
			audit.Submission{
				ID: "e1", Actor: "ops@example.com", Action: "user.session.start", Status: "failure", TargetType: "App", TargetID: "0oa",
				ErrorCode: "POLICY", SourceIP: "192.0.2.7", UserAgent: "cli/2.1",
			},
		},
		"teleport": {"teleport", teleportRecord, audit.Submission{
			Actor: "ops", Action: "db.session.start", Status: "failure", TargetType: "db", TargetID: "billing", SessionID: "s1",
			ErrorCode: "TDB00W", ErrorPreview: "no access", SourceIP: "192.0.2.7:5000",
		}},
		"teleport, nested user": {
			"teleport", `{"time":"2026-03-02T10:15:04Z","uid":"e1","event":"device","code":"TV001I","user":{"user":"ops"},"status":{"success":false}}`,
			audit.Submission{ID: "e1", Actor: "ops", Action: "device", Status: "failure", ErrorCode: "TV001I"},
		},
		"m365":            {"m365", m365Record, m365},
		"m365 portal":     {"m365", "RecordId,CreationDate,Operation,UserId,AuditData\ne1,3/2/2026 10:15:04 AM,x,y," + quoted(m365Record), m365},
		"m365 PowerShell": {"m365", "CreationDate,UserIds,Operations,AuditData,ResultIndex\n02/03/2026,y,x," + quoted(m365Record) + ",7", m365},
		"generic, nested": {
			"generic", `{"ts":1772446504,"event":{"action":"login"},"user":{"name":"ops"},"client":{"ip":"192.0.2.7"},"success":0}`,
			audit.Submission{Actor: "ops", Action: "login", Status: "failure", SourceIP: "192.0.2.7"},
		},
		"generic, in UTC by its header": {
			"generic", "Date (UTC),Activity,Status\n2026-03-02 10:15:04,login,1\n",
			audit.Submission{Action: "login", Status: "unknown", Details: []byte(`{"status":"1"}`)},
		},
	}
}

func TestEachFormatIsRecognisedAndMapped(t *testing.T) {
	cases := formatCases()
	maps.Copy(cases, vendorCases)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			for _, asked := range []string{"", c.format} {
				o := convertAll(t, c.log, audit.Reading{Format: asked, TZ: "Asia/Tokyo"}) // no fixture's time depends on the zone
				if o.format != c.format || len(o.events) != 1 {
					t.Fatalf("got %d events as %s", len(o.events), o.format)
				}
				got, want := o.events[0], c.want
				if (got.ID == "") != (got.DedupeKey != "") && want.DedupeKey == "" {
					t.Errorf("id %q and dedupe key %q: want one of them", got.ID, got.DedupeKey)
				}
				wantNone(t, string(got.Details), "192.0.2.7", "198.51.100.1", "cli/2.1")
				want.Time = time.Unix(1772446504, 0).UTC()
				if want.DedupeKey == "" {
					got.DedupeKey = ""
				}
				if want.Details == nil {
					got.Details = nil
				}
				if !reflect.DeepEqual(got, want) {
					t.Errorf("got  %+v %s\nwant %+v %s", got, got.Details, want, want.Details)
				}
			}
		})
	}
}

func wantNone(t *testing.T, s string, private ...string) {
	t.Helper()
	for _, p := range private {
		if strings.Contains(s, p) {
			t.Errorf("%s is still in %s", p, s)
		}
	}
}

// Each dot of a path is tried as a separator, so such a record would take days.
func TestRecordsOwnTextIsNotFollowedAsAPath(t *testing.T) {
	dots := strings.Repeat(".", 100_000) + "x"
	for _, log := range []string{
		`{"eventVersion":"1","eventTime":` + at + `,"eventName":"` + dots + `","responseElements":{"a":1},"serviceEventDetails":{"a":1}}`,
		`{"date_create":1772446504,"action":"a","actor":{"type":"user"},"entity":{"type":"` + dots + `"}}`,
	} {
		if o := convertAll(t, log, audit.Reading{}); len(o.events) != 1 {
			t.Errorf("got %d events", len(o.events))
		}
	}
}

func TestMapOverridesWhatIsRecognised(t *testing.T) {
	o := convertAll(t, "Tag,Uhr,Wer,Was,user,status,ip\n2026-03-02,10:15,ops,login,dev,ok,192.0.2.7\n",
		audit.Reading{}, "time=Tag+Uhr", "actor= wer", "action=Was", "target=user", "status=", "source_ip=")
	e := o.events[0]
	if e.Time.Unix() != 1772446500 || e.Actor != "ops" || e.Action != "login" || e.TargetID != "dev" ||
		e.Status != "unknown" || e.SourceIP != "" || string(e.Details) != `{"status":"ok"}` {
		t.Errorf("got %+v %s", e, e.Details)
	}
	e = convertAll(t, cloudTrailRecord, audit.Reading{}, "actor=requestParameters.bucketName").events[0]
	if e.Actor != "ledgers" || e.Action != "s3:DeleteBucket" {
		t.Errorf("got %+v", e)
	}
}

func TestEmptyCellIsNotFilledFromAnotherColumn(t *testing.T) {
	o := convert(t, "time,created,user,email,action\n,2020-01-01,ops,,a\n2026-03-02,2020-01-01,,dev@example.com,b\n", audit.Reading{})
	if len(o.rejects) != 1 || len(o.events) != 1 || o.events[0].Action != "b" || o.events[0].Actor != "" {
		t.Errorf("got %+v, rejects %v", o.events, o.rejects)
	}
}

func TestTextTooLongForItsFieldStaysWholeInTheDetails(t *testing.T) {
	long := strings.Repeat("é", audit.MaxFieldBytes)
	e := convertAll(t, "time,action,error\n2026-03-02,a,"+long, audit.Reading{}).events[0]
	if len(e.ErrorPreview) > audit.MaxFieldBytes || !strings.HasSuffix(e.ErrorPreview, "é…") || !strings.Contains(string(e.Details), long) {
		t.Errorf("the field has %d bytes and the details %d", len(e.ErrorPreview), len(e.Details))
	}
}

func TestAddressAndAgentRemainNowhereInTheDetails(t *testing.T) {
	for _, c := range []struct{ address, agent, details, want string }{
		{"192.0.2.7:22", "", `{"cmd":"scp --from=192.0.2.7:22 ::ffff:192.0.2.7"}`, `{"cmd":"scp --from=[source_ip]:22 ::ffff:[source_ip]"}`},
		{"192.0.2.7", "", `{"a":"192.0.2.70 1192.0.2.7","ip":"198.51.100.1"}`, `{"a":"192.0.2.70 1192.0.2.7","ip":"198.51.100.1"}`},
		{"192.0.2.7", "", `{"192.0.2.7":["?ip%3D192.0.2.7"]}`, `{"[source_ip]":["?ip%3D[source_ip]"]}`},
		{"2001:db8::7", "", `{"a":"[2001:DB8:0::7]:22 source:2001:db8::7. 2001:db8::70"}`, `{"a":"[[source_ip]]:22 source:[source_ip]. 2001:db8::70"}`},
		{"gw.example.com:3389", "", `{"a":"via gw.example.com"}`, `{"a":"via [source_ip]"}`},
		{"", "cli/2.1 (x)", `{"a":"sent by cli/2.1 (x)."}`, `{"a":"sent by [user_agent]."}`},
		{"", "read", `{"a":"already read","b":"read"}`, `{"a":"already read","b":"[user_agent]"}`},
		{"", "", `{"h":{"User-Agent":["cli/2.1"],"X-Forwarded-For":"192.0.2.7, 192.0.2.8"},"a":"192.0.2.8"}`, `{"h":{},"a":"[source_ip]"}`},
		{"", "", `{"a":"{\"User-Agent\":\"cli\\/2.1\",\"n\":1}","b":"{ \"n\": 1 }"}`, `{"a":"{\"n\":1}","b":"{ \"n\": 1 }"}`},
	} {
		line, _ := json.Marshal(audit.Submission{Time: time.Now(), Action: "a", SourceIP: c.address, UserAgent: c.agent, Details: []byte(c.details)})
		if got := convertAll(t, string(line), audit.Reading{}).events[0].Details; string(got) != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

// Whatever the record, its event is one that the server takes.
func FuzzConvert(f *testing.F) {
	for _, c := range formatCases() {
		f.Add(c.log)
	}
	for _, c := range vendorCases {
		f.Add(c.log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		for _, e := range convert(t, strings.ToValidUTF8(log, "?"), audit.Reading{}).events {
			line, err := json.Marshal(&e)
			if err == nil {
				_, err = intake.Decode(line)
			}
			if (err != nil && !strings.Contains(err.Error(), "deep")) || e.ID+e.DedupeKey == "" {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}
