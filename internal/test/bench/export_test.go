//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

const (
	plainColumns = `time, id, actor, action, status, target_type, target_id, session_id, request_id, reason, error_code,
		error_preview, ip_fingerprint, user_agent_fingerprint, received_at`
	proofColumns = `, position, encode(commitment, 'hex') AS commitment`
)

// byHand pipes the rows from psql into the rest of a pipeline.
func (s *site) byHand(columns, rest string) float64 {
	query := fmt.Sprintf(`COPY (SELECT %s FROM events WHERE tenant = '%s' AND time >= '%s' AND time < '%s'
		ORDER BY time, received_at, position) TO STDOUT (FORMAT csv, HEADER)`, columns, tenant, tenDays.From, tenDays.To)
	return timed(func() { shell(s.t, s.dir, `"$1" "$2" -c "$3" `+rest, s.psqlBin, s.postgres.URL, query) })
}

func (s *site) zipByHand(columns, name string) float64 {
	test.Must(s.t, os.RemoveAll(filepath.Join(s.dir, name)))
	return s.byHand(columns, fmt.Sprintf(`| %s -q %s - && sha256sum %[2]s`, env.Tool(s.t, "zip"), name))
}

func (s *site) size(name string) float64 {
	info, err := os.Stat(filepath.Join(s.dir, name))
	test.Must(s.t, err)
	return float64(info.Size())
}

// verify runs the standalone verifier, and returns its time and its peak memory in MB.
func (s *site) verify(name string) (seconds, megabytes float64) {
	// Through another program, since a child's peak starts at that of the process that forked it.
	const measure = `import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("peak", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)`
	args := []string{env.Build(s.t, "exhibit/cmd/exhibit-verify"), name, "--key", "keys.pem", "--require-complete"}
	seconds = timed(func() { shell(s.t, s.dir, `"$@"`, args...) })
	return seconds, numberAfter(s.t, shell(s.t, s.dir, `python3 -c "$@"`, append([]string{measure}, args...)...), "\npeak") * 1024 / 1e6
}

// millionSeconds is the median time of the smaller export, if it has been measured.
var millionSeconds float64

func TestMillion(t *testing.T) {
	s := newSite(t)
	s.load(tenant, batches(1, *million, tenDays), 2)
	s.settle()

	var x wire.Export
	m := medians(
		func() float64 { return timed(func() { x = s.export(tenDays, false, *million) }) },
		func() float64 { return s.zipByHand(plainColumns, "plain.zip") },
		func() float64 { return s.zipByHand(plainColumns+proofColumns, "same.zip") },
		func() float64 { return s.byHand(plainColumns, "> /dev/null") },
	)
	millionSeconds = m[0]
	report("export: %.2f s; by hand %.2f s (%.1fx), with the proof's columns %.2f s (%.1fx); bare COPY %.2f s (ours takes %.2fx that)",
		m[0], m[1], m[1]/m[0], m[2], m[2]/m[0], m[3], m[0]/m[3])
	size := float64(x.Size)
	report("size: %.1f MB; by hand with the same columns %.1f MB (%+.1f%%), without the proof's %.1f MB (%.1f bytes a row less)",
		size/1e6, s.size("same.zip")/1e6, 100*(size/s.size("same.zip")-1), s.size("plain.zip")/1e6, (size-s.size("plain.zip"))/float64(*million))
	report("worker's peak memory: %.0f MB", s.workerPeakMB())

	s.download(x, "package.zip")
	var peak float64
	m = medians(
		func() (seconds float64) { seconds, peak = s.verify("package.zip"); return seconds },
		func() float64 {
			return timed(func() { shell(t, s.dir, `"$1" -p package.zip | sha256sum`, env.Tool(t, "unzip")) })
		},
	)
	report("verify: %.2f s in %.0f MB; unzip -p | sha256sum %.2f s", m[0], peak, m[1])

	var times []float64
	for i := range 21 {
		day := (today - 30 - audit.Day(i)).Range()
		for body := range batches(2, 1000, day) { // left for the export to have sealed
			test.Must(t, s.try(http.MethodPost, "tenants/"+tenant+"/events", body, io.Discard))
		}
		times = append(times, timed(func() { s.export(day, false, 1000) }))
	}
	report("1,000 events from request to ready: median %.0f ms of %d", 1000*percentile(times, 50), len(times))
}

func TestTenMillion(t *testing.T) {
	s, events := newSite(t), 10**million
	s.load(tenant, batches(1, events, tenDays), 2)
	s.settle()
	t.Run("search", func(t *testing.T) { s.in(t).measureSearch() })
	t.Run("export", func(t *testing.T) { s.in(t).measureLargeExport(events) })
	t.Run("latency", func(t *testing.T) { s.in(t).measureLatency(events) })
}

func (s *site) measureLargeExport(events int) {
	t := s.t
	var x wire.Export
	seconds := medians(func() float64 { return timed(func() { x = s.export(tenDays, false, events) }) })[0]
	report("export: %.1f s, %.0f MB; worker's peak memory %.0f MB", seconds, float64(x.Size)/1e6, s.workerPeakMB())
	if millionSeconds > 0 {
		report("that is %.1f times the smaller export", seconds/millionSeconds)
	}

	call[audit.Tenant](s, http.MethodPut, "tenants/"+tenant, `{"allow_details":true}`)
	s.download(s.export(tenDays, true, events), "large.zip")
	shell(t, s.dir, `"$1" -tq large.zip`, env.Tool(t, "unzip"))
	out := shell(t, s.dir, `python3 -c "$1"`, `import zipfile
z = zipfile.ZipFile("large.zip")
assert z.testzip() is None
print("size", z.getinfo("records.csv").file_size)`)
	seconds, peak := s.verify("large.zip")
	report("with details, records.csv has %.2f GiB; unzip -t and zipfile accept it, and it verifies in %.0f s and %.0f MB",
		numberAfter(t, out, "size")/(1<<30), seconds, peak)
}
