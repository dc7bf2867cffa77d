package importer

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"exhibit/internal/audit"
)

const (
	kubernetesRecord = `{"auditID":"e1","verb":"get","requestReceivedTimestamp":"2026-03-02T10:15:04Z","user":{"username":"ops"},"sourceIPs":["192.0.2.7"]}`
	ownRecord        = `{"time":"2026-03-02T10:15:04Z","actor":"ops","action":"login"}`
	controlMessage   = `{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":"","timestamp":1772446600000,"message":"CWL CONTROL MESSAGE: health"}]}`
)

// wrapped returns a record as each service delivers it, at a later time than its own.
func wrapped(record string) map[string]string {
	const later = `"2026-03-02T11:00:00Z"`
	text, encoded := strconv.Quote(record), strconv.Quote(base64.StdEncoding.EncodeToString([]byte(record)))
	batch := `{"messageType":"DATA_MESSAGE","logGroup":"g","logEvents":[{"id":"1","timestamp":1772449200000,"message":` + text + `}]}`
	cloudEvent := `{"specversion":"1.0","id":"w","type":"t","source":"s","time":` + later
	return map[string]string{
		"CloudWatch subscription":  controlMessage + batch,
		"CloudWatch batches":       "[" + controlMessage + "," + batch + "]",
		"CloudWatch API":           `{"events":[{"logStreamName":"s","timestamp":1772449200000,"message":` + text + `,"eventId":"1"}]}`,
		"CloudWatch Insights":      `[{"@timestamp":"2026-03-02 11:00:00.000","@message":` + record + `}]`,
		"CloudWatch as CSV":        "timestamp,message\n1772449200000," + quoted(record),
		"CloudWatch export":        "2026-03-02T11:00:00.000Z " + record + "\n",
		"EventBridge":              `{"id":"w","detail-type":"t","source":"s","time":` + later + `,"resources":[],"detail":` + record + "}",
		"CloudEvents":              cloudEvent + `,"data":` + record + "}",
		"CloudEvents in base64":    "[" + cloudEvent + `,"data_base64":` + encoded + "}]",
		"Pub/Sub":                  `{"message":{"data":` + encoded + `,"messageId":"1"},"subscription":"s"}`,
		"Event Hubs batches":       `[{"records":[]},{"records":[` + record + `]}]`,
		"a container's output":     `{"log":` + strconv.Quote(record+"\n") + `,"stream":"stdout","time":` + later + "}",
		"Splunk":                   `{"preview":false,"result":{"_raw":` + text + "}}",
		"Elasticsearch":            `{"took":1,"hits":{"hits":[{"_id":"1","_source":` + record + "}]}}",
		"SNS in SQS":               `{"Records":[{"body":` + strconv.Quote(`{"Type":"Notification","Message":`+text+"}") + "}]}",
		"SNS to Lambda":            `{"Records":[{"EventSource":"aws:sns","Sns":{"Timestamp":` + later + `,"Message":` + text + "}}]}",
		"SQS's API":                `{"Messages":[{"MessageId":"1","Body":` + text + "}]}",
		"a line that is a string":  text + "\n",
		"an array of strings":      "[" + text + "]",
		"an envelope with strings": `{"records":[` + text + "]}",
	}
}

func TestWrappedRecordGivesTheEventOfTheBareOne(t *testing.T) {
	for _, record := range []string{cloudTrailRecord, kubernetesRecord, teleportRecord, ownRecord} {
		want := readClean(t, record, Settings{})
		for name, file := range wrapped(record) {
			for _, format := range []string{"", want.report.Format} {
				o := read(t, file, Settings{Reading: audit.Reading{Format: format}})
				if o.err != nil || o.rejects != nil || !reflect.DeepEqual(o.events, want.events) || o.report.Format != want.report.Format {
					t.Errorf("%s in %s gave %+v, rejects %v, error %v", want.report.Format, name, o.events, o.rejects, o.err)
				}
			}
		}
	}
}

func aksRecord(log string) string {
	return `{"time":"2026-03-02T11:00:00Z","operationName":"diagnosticLogs/Read","resourceId":"/SUBSCRIPTIONS/1/PROD","properties":{"log":` + strconv.Quote(log) + "}}\n"
}

func TestAKSRecordKeepsItsClusterAndOneThatIsCutShortIsRejected(t *testing.T) {
	o := read(t, aksRecord("I0302 started")+aksRecord(kubernetesRecord)+aksRecord(kubernetesRecord[:60]), Settings{})
	if o.actions() != "diagnosticLogs/Read get" || len(o.rejects) != 1 || !strings.HasPrefix(o.rejects[0].Cause, "log: not valid JSON") {
		t.Fatalf("got %q, rejects %v, error %v", o.actions(), o.rejects, o.err)
	}
	if want := `{"resourceId":"/SUBSCRIPTIONS/1/PROD","user":{"username":"ops"}}`; string(o.events[1].Details) != want {
		t.Errorf("got %s, want %s", o.events[1].Details, want)
	}
}

func TestUnknownRecordKeepsWhatItsWrapperSays(t *testing.T) {
	o := readClean(t, `{"pod":"api-0","log":`+strconv.Quote(`{"Wann":"2026-03-02","Was":"login"}`)+"}", Settings{Reading: audit.Reading{Map: []string{"time=Wann", "action=Was"}}})
	if want := `{"wrapper":{"pod":"api-0"}}`; o.actions() != "login" || string(o.events[0].Details) != want {
		t.Errorf("got %+v", o.events)
	}
}

func TestEachRecordOfAMixedStreamIsReadByItsOwnFormat(t *testing.T) {
	var file string
	for _, record := range []string{ownRecord, cloudTrailRecord, `{"state":"on"}`, m365Record} {
		file += wrapped(record)["EventBridge"]
	}
	if got := readClean(t, file, Settings{}).actions(); got != "login s3:DeleteBucket t UserLoginFailed" {
		t.Errorf("got %q", got)
	}
}

func TestFaultyRecordOfABatchIsRejectedByItself(t *testing.T) {
	o := read(t, `[{"records":[`+ownRecord+`,{"action":"x"},7,`+ownRecord+"]}]", Settings{})
	if o.actions() != "login login" || len(o.rejects) != 2 || o.rejects[0].Record != `{"action":"x"}` || o.rejects[1].Place != 3 {
		t.Errorf("got %q, rejects %+v", o.actions(), o.rejects)
	}
}

func TestWrappersEightDeepAreOpenedAndNoMore(t *testing.T) {
	nest := func(n int) string { return strings.Repeat(`{"data":`, n) + ownRecord + strings.Repeat("}", n) }
	o := read(t, nest(8)+nest(9), Settings{})
	if o.actions() != "login" || len(o.rejects) != 1 || !strings.Contains(o.rejects[0].Cause, "more than 8 wrappers") {
		t.Errorf("got %q, rejects %v, error %v", o.actions(), o.rejects, o.err)
	}
}

func TestEachEventOfAWorkspaceActivityIsAnEvent(t *testing.T) {
	activity := func(rest, events string) string {
		return `{"id":{"time":"2026-03-02T10:15:04Z","applicationName":"drive"},"ipAddress":"192.0.2.7","etag":"` + rest + `","events":[` + events + "]}"
	}
	const edit, share = `{"name":"edit","parameters":[{"name":"doc_id","value":"d1"}]}`, `{"name":"change_user_access"}`
	want := readClean(t, activity("", edit)+activity("", share), Settings{}).events
	if got := readClean(t, activity("", edit+","+share), Settings{}).events; !reflect.DeepEqual(got, want) || want[0].TargetID != "d1" {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	o := read(t, activity(strings.Repeat("x", 1<<20), strings.Repeat(share+",", 20)+share), Settings{})
	if len(o.rejects) != 1 || !strings.Contains(o.rejects[0].Cause, "16 MiB") {
		t.Errorf("got %d events, rejects %.200v", len(o.events), o.rejects)
	}
}

func TestWhatHoldsNoEventsIsPassedOverWithoutAWarning(t *testing.T) {
	for file, want := range map[string]string{
		`{"digestEndTime":"2026-03-02T10:00:00Z","logFiles":[{"newestEventTime":"2026-03-02T09:30:00Z"}]}`: "a CloudTrail digest",
		`{"digestEndTime":"2026-03-02T10:00:00Z","logFiles":[]}`:                                           "a CloudTrail digest",
		`{"kind":"admin#reports#activities","etag":"e"}`:                                                   "an empty page of Google Workspace's reports",
		controlMessage + controlMessage:                                                                    "a control message of CloudWatch Logs",
	} {
		if o := readClean(t, file, Settings{}); o.events != nil || !slices.Equal(o.report.PassedOver, []string{want}) || o.report.Warnings() != nil {
			t.Errorf("%s gave %+v", file, o.report)
		}
	}
}

func TestMapReachesIntoAColumnOfJSON(t *testing.T) {
	file := "at,facts\n2026-03-02," + quoted(`{"what":"login"}`) + "\n"
	if got := readClean(t, file, Settings{Reading: audit.Reading{Map: []string{"time=at", "action=facts.what"}}}).actions(); got != "login" {
		t.Errorf("got %q", got)
	}
}
