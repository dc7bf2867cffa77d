package audit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"exhibit/internal/audit"
)

func TestNoCallerCanMakeAnEntryTooLong(t *testing.T) {
	long := strings.Repeat("é", audit.MaxFieldBytes)
	s, err := audit.Entry{
		By:     audit.Caller{ID: long, Name: long, RequestID: long, SourceIP: long, UserAgent: long},
		Action: "export.request", Target: long, Reason: long, Failure: audit.Errorf(audit.Invalid, "invalid", "%s", long),
	}.Submission(1)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range []string{s.SessionID, s.Actor, s.RequestID, s.SourceIP, s.UserAgent, s.TargetID, s.Reason, s.ErrorPreview} {
		if len(text) > audit.MaxFieldBytes || !utf8.ValidString(text) || !strings.HasSuffix(text, "é…") {
			t.Errorf("field %d has %d bytes, or is not marked as cut", i, len(text))
		}
	}
}

func TestAnEntryShowsARefusalAndHidesAnInternalError(t *testing.T) {
	for failure, want := range map[error]string{
		nil: "export success  ",
		fmt.Errorf("at bucket/key: %w", audit.Errorf(audit.Gone, "expired", "too late")): "export failure expired too late",
		errors.New("at bucket/key: no route"):                                            "export failure internal ",
	} {
		s, err := audit.Entry{Action: "export.download", Failure: failure}.Submission(1)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join([]string{s.TargetType, s.Status, s.ErrorCode, s.ErrorPreview}, " "); got != want {
			t.Errorf("%v gave %q, want %q", failure, got, want)
		}
	}
}
