package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// One server serves all of these, and each also passes when it is run alone.
func TestARunningServerKeepsEveryRelease(t *testing.T) {
	s := startServer(t)
	t.Run("routes and their fields survive", func(t *testing.T) {
		checkReleases(t, "openapi.txt", describeAPI(t, get(t, s.url+"/openapi.json")))
	})
	t.Run("metrics and their labels survive", func(t *testing.T) {
		checkReleases(t, "metrics.txt", describeMetrics(get(t, s.url+"/metrics")+get(t, s.consumerURL+"/metrics")))
	})
	t.Run("output fields and exit statuses survive", func(t *testing.T) {
		checkReleases(t, "outputs.txt", describeOutputs(t, s))
	})
	t.Run("an old request gives a package that the old verifier reads", func(t *testing.T) {
		checkPackages(t, s)
	})
}

// server is `exhibit serve` and `exhibit stream consume` on one installation.
// They have done a little of everything, so that every metric has a value.
type server struct {
	url, consumerURL string
	// dir is where commands run. It holds events.jsonl, keys.pem and package.zip.
	dir     string
	environ []string
}

// innerRange leaves out events and whole days of events.jsonl on both sides, so
// that its proof has every kind of step.
const innerRange = "--from 2024-03-03T10:30:00Z --to 2024-03-05T10:30:00Z"

func startServer(t *testing.T) *server {
	influx := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	t.Cleanup(influx.Close)
	s := &server{dir: t.TempDir()}
	s.environ = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EXHIBIT_") }),
		"EXHIBIT_DATA="+filepath.Join(s.dir, "data"), "EXHIBIT_DATABASE_URL="+env.Postgres(t),
		"EXHIBIT_INFLUX_URL="+influx.URL, "EXHIBIT_INFLUX_BUCKET=audit", "EXHIBIT_INFLUX_TOKEN=token")
	s.url = s.start(t, "exhibit serve --mirror-url stdout://")
	env.Eventually(t, "the server is ready", func() bool { return s.command(t, "exhibit health").Run() == nil })

	var events strings.Builder
	for i := range 7 * 4 {
		fmt.Fprintf(&events, `{"time":"2024-03-%02dT%02d:00:00Z","id":"e%d","actor":"ann","action":"login","status":"failure",`+
			`"target_type":"host","target_id":"h%d","session_id":"s","request_id":"r","reason":"=\"a\",\nb","error_code":"locked",`+
			`"error_preview":"no","source_ip":"192.0.2.7","user_agent":"curl","details":{"n":1}}`+"\n", 1+i/4, 9+i%4, i, i%2)
	}
	s.write(t, "events.jsonl", events.String())
	s.run(t, "exhibit tenant set default --retention-days 0 --allow-details")
	s.run(t, "exhibit import events.jsonl")
	s.write(t, "keys.pem", s.run(t, "exhibit key show"))
	s.run(t, "exhibit export --reason test -o package.zip "+innerRange)

	kinesis := env.StartKinesis(t).URL
	callAWS(t, kinesis, "kinesis", "Kinesis_20131202.CreateStream", `{"StreamName":"audit","ShardCount":1}`)
	env.Eventually(t, "the stream is active", func() bool {
		return strings.Contains(callAWS(t, kinesis, "kinesis", "Kinesis_20131202.DescribeStream", `{"StreamName":"audit"}`), "ACTIVE")
	})
	callAWS(t, kinesis, "kinesis", "Kinesis_20131202.PutRecord", `{"StreamName":"audit","PartitionKey":"a","Data":"bm90IEpTT04="}`) // "not JSON"
	s.consumerURL = s.start(t, "exhibit stream consume --flush-interval 1ms --stream-url kinesis://audit?endpoint="+kinesis)
	rejectedShard := regexp.MustCompile(`(?s)\{shard=.*\{cause=`)
	env.Eventually(t, "the consumer's metrics have the labels shard and cause", func() bool {
		return rejectedShard.MatchString(get(t, s.consumerURL+"/metrics"))
	})
	return s
}

// command takes a command line whose arguments hold no spaces.
func (s *server) command(t *testing.T, line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.Command(program(t, words[0]), words[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.environ
	return cmd
}

// run returns the output of a command that must succeed.
func (s *server) run(t *testing.T, line string) string {
	t.Helper()
	return output(t, s.command(t, line), 0)
}

// start returns the URL of a command that listens.
func (s *server) start(t *testing.T, line string) string {
	return env.StartProgram(t, "exhibit", func(addr, _ string) *exec.Cmd { return s.command(t, line+" --listen "+addr) }).URL
}

func (s *server) write(t *testing.T, name, content string) {
	test.Must(t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func get(t *testing.T, url string) string {
	t.Helper()
	return send(t, http.MethodGet, url, "", nil)
}

// callAWS calls an emulator, which checks only the form of a signature.
func callAWS(t *testing.T, url, service, target, body string) string {
	t.Helper()
	return send(t, http.MethodPost, url, body, http.Header{
		"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {target}, "X-Amz-Date": {"20240301T000000Z"},
		"Authorization": {fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20240301/%s/%s/aws4_request, SignedHeaders=host, Signature=0",
			env.AccessKey, env.Region, service)},
	})
}

func send(t *testing.T, method, url, body string, header http.Header) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	test.Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	test.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s, %v\n%s", method, url, response.Status, err, answer)
	}
	return string(answer)
}

var (
	metricType  = regexp.MustCompile(`^# TYPE (exhibit_\w+) (\w+)`)
	metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

func describeMetrics(exposition string) facts {
	f, metric := facts{}, ""
	for line := range strings.Lines(exposition) {
		if match := metricType.FindStringSubmatch(line); match != nil {
			metric = match[1]
			f.add(metric, match[2])
		}
		if !strings.HasPrefix(line, "exhibit_") {
			continue
		}
		for _, label := range metricLabel.FindAllStringSubmatch(line, -1) {
			f.add(metric, "label "+label[1])
			if label[1] == "outcome" || label[1] == "lost" { // alerts select by these values
				f.add(metric, label[0])
			}
		}
	}
	return f
}
