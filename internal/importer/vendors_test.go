package importer

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"exhibit/internal/audit"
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

// vendorExports are files as vendors write them, each with the one record that it holds.
var vendorExports = map[string]struct{ format, file, record string }{
	"cloudtrail":        {"cloudtrail", `{"Records":[` + cloudTrailRecord + `]}`, cloudTrailRecord},
	"cloudtrail lookup": {"cloudtrail", `{"Events":[{"EventId":"e1","CloudTrailEvent":` + strconv.Quote(cloudTrailRecord) + `}]}`, cloudTrailRecord},
	"github as CSV": {
		"github", "action,actor,user,org,repo,created_at\norg.add_member,ops,dev,o,,1772446504000\n",
		`{"action":"org.add_member","actor":"ops","user":"dev","org":"o","created_at":"1772446504000"}`,
	},
	"m365":            {"m365", "[" + m365Record + "]", m365Record},
	"m365 portal":     {"m365", "RecordId,CreationDate,Operation,UserId,AuditData\ne1,3/2/2026 10:15:04 AM,x,y," + quoted(m365Record), m365Record},
	"m365 PowerShell": {"m365", "CreationDate,UserIds,Operations,AuditData,ResultIndex\n02/03/2026,y,x," + quoted(m365Record) + ",7", m365Record},
	"a package's records, without the formula guard": {
		"generic", "time,actor,action,ip_fingerprint,received_at\n2026-03-02T10:15:04.000000Z,'=1;'+2,login,,\n",
		`{"time":"2026-03-02T10:15:04Z","actor":"=1;+2","action":"login"}`,
	},
}

func quoted(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

func TestVendorExportGivesTheEventOfItsRecord(t *testing.T) {
	for name, c := range vendorExports {
		t.Run(name, func(t *testing.T) {
			for _, requested := range []string{"", c.format} {
				s := Settings{Reading: audit.Reading{Format: requested, TZ: "Asia/Tokyo"}} // no fixture's time depends on the zone
				o, want := readClean(t, c.file, s), readClean(t, c.record, s).events
				if o.report.Format != c.format || len(want) != 1 || !reflect.DeepEqual(o.events, want) {
					t.Errorf("got  %+v as %s\nwant %+v", o.events, o.report.Format, want)
				}
			}
		})
	}
}

func TestTeleportGivesTheEventThatAFileWould(t *testing.T) {
	got, err := Teleport([]byte(teleportRecord))
	if want := readClean(t, teleportRecord, Settings{}).events[0]; err != nil || !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	for _, bad := range []string{`{`, `[]`, `{"event":"x"}`} {
		if _, err := Teleport([]byte(bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
