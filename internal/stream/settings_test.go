package stream_test

import (
	"os/exec"
	"strings"
	"testing"

	"exhibit/internal/test/env"
)

func TestTheFunctionRefusesToStartOnWrongSettings(t *testing.T) {
	t.Parallel()
	program, dir := env.Build(t, "./cmd/exhibit-lambda"), t.TempDir()
	archive := " ARCHIVE_URL=file://" + dir
	points := "INFLUX_URL=http://" + env.FreeAddr(t) + " INFLUX_BUCKET=b"
	for settings, want := range map[string]string{
		archive:                              "records have nowhere to go",
		points:                               "--archive-url is required",
		"INFLUX_URL=influx:8086" + archive:   "must have the form",
		points + archive + " INFLUX_BUCKET=": "needs --influx-bucket",
		points + archive + " FIELD_RULES=n=total":     "must be FIELD=RULE",
		points + archive + " FIELD_RULES=n=sum,n=max": "two rules",
		points + archive + " DROP_TAGS=a KEEP_TAGS=b": "contradict each other",
		points + archive + " MERGE_WINDOW=7s":         "divide a day",
		points + archive + " STREAM_TENANTS=_system":  "not a tenant that a client may write to",
		points + archive + " KEYRING_PEM=nonsense":    "is not usable",
		"DATABASE_URL=" + env.Postgres(t) + archive:   "needs the installation's --keyring-pem",
	} {
		cmd := exec.Command(program)
		cmd.Env = []string{"TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
		for setting := range strings.FieldsSeq(settings) {
			cmd.Env = append(cmd.Env, "EXHIBIT_"+setting)
		}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("with %s: got %v and %s, want %q", settings, err, out, want)
		}
	}
}
