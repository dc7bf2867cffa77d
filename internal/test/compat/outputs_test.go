package compat

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// describeOutputs runs the verifier, and the commands whose JSON is more than
// the API's answer. It records each call's exit status and fields.
func describeOutputs(t *testing.T, s *server) facts {
	f := facts{}
	call := func(subject, line string) gjson.Result {
		cmd := s.command(t, line+" --json")
		stdout, _ := cmd.Output() // the exit status says whether it failed
		f.add(subject, fmt.Sprint("exits ", cmd.ProcessState.ExitCode()))
		printed := gjson.ParseBytes(stdout)
		if json.Valid(stdout) {
			f.addJSON(subject, printed)
		}
		return printed
	}
	f.addJSON("/readyz", gjson.Parse(get(t, s.url+"/readyz")))
	f.add("/healthz", "answers "+strings.TrimSpace(get(t, s.url+"/healthz")))
	for _, probe := range []string{"/healthz", "/readyz"} {
		f.add("stream consume "+probe, "answers "+strings.TrimSpace(get(t, s.consumerURL+probe)))
	}

	call("health", "exhibit health")
	call("import", "exhibit import events.jsonl")
	s.write(t, "events.csv", "time,action\n2024-03-01 10:00:00,login\n")
	call("import --dry-run", "exhibit import events.csv --dry-run")
	call("search", "exhibit search --limit 1")
	call("export --dry-run", "exhibit export --dry-run "+innerRange)
	export := call("export", "exhibit export --reason test --actor ann -o filtered.zip "+innerRange).Get("id").Str
	call("exports download", "exhibit exports download -o again.zip "+export)
	call("search --count-by", "exhibit search --count-by actor")
	call("export, attested", "exhibit export --reason test -q actor:ann -o attested.zip "+innerRange)
	call("export in parts", "exhibit export --reason test --split-records 5 -o parts/ "+innerRange)
	call("tail", "exhibit tail --last 1 --no-follow")
	call("erase --dry-run", "exhibit erase -q id:e1 --dry-run")
	call("key show", "exhibit key show")
	call("ledger acknowledge", "exhibit ledger acknowledge --all --reason test")
	call("tenant list", "exhibit tenant list")
	call("token revoke", "exhibit token revoke "+call("token create", "exhibit token create --name test --role reader").Get("id").Str)
	call("hold release", "exhibit hold release "+call("hold place", "exhibit hold place --reason test --from 2024-03-01").Get("id").Str)
	reject := call("stream rejects list", "exhibit stream rejects list").Get("rejects.0.id").Str
	call("stream rejects show", "exhibit stream rejects show "+reject)
	call("stream rejects replay, refused again", "exhibit stream rejects replay "+reject)
	call("stream rejects drop", "exhibit stream rejects drop --reason test "+reject)
	call("dynamo migrate", "exhibit dynamo migrate --dry-run "+teleportTable(t))
	call("a failure", "exhibit tenant show nobody")
	call("a wrong call", "exhibit search --no-such-flag")
	f.add("an interrupt", fmt.Sprint("exits ", interruptedStatus(t, s)))

	files := unzip(t, readFile(t, filepath.Join(s.dir, "package.zip")))
	// A time outside the range is always refused with its row's number. Other changes lack that once in 256 times.
	files["records.csv"] = strings.Replace(files["records.csv"], "2024-03-03", "2023-03-03", 1)
	test.Must(t, os.MkdirAll(filepath.Join(s.dir, "altered", "proof"), 0o700))
	for name, content := range files {
		s.write(t, "altered/"+name, content)
	}
	for _, verify := range []string{"exhibit-verify", "exhibit verify"} {
		for subject, args := range map[string]string{
			"a sound package":     "package.zip --key keys.pem --since package.zip",
			"an attested package": "attested.zip --key keys.pem --against package.zip",
			"several packages":    "parts --key keys.pem",
			"no key":              "package.zip",
			"an altered row":      "altered --key keys.pem",
			"an unwanted filter":  "filtered.zip --key keys.pem --require-complete",
			"no package":          "keys.pem",
			"a missing key file":  "package.zip --key missing.pem",
			"an unknown flag":     "package.zip --no-such-flag",
		} {
			subject = verify + ", " + subject
			printed := call(subject, verify+" "+args)
			for _, verdict := range []string{"ok", "intact", "complete", "error.code"} {
				if value := printed.Get(verdict); value.Exists() {
					f.add(subject+"."+verdict, "is "+value.String())
				}
			}
		}
	}
	return f
}

func (f facts) addJSON(subject string, v gjson.Result) {
	walkJSON(subject, v, func(path string, v gjson.Result) {
		switch {
		case v.IsObject():
			f.add(path, "object")
		case v.IsArray():
			f.add(path, "array")
		case v.IsBool():
			f.add(path, "boolean")
		case v.Type == gjson.Null:
			f.add(path, mayBeNull)
		default:
			f.add(path, strings.ToLower(v.Type.String()))
		}
	})
}

// walkJSON visits v and every value in it, with paths such as "v.files[].name".
func walkJSON(path string, v gjson.Result, visit func(path string, v gjson.Result)) {
	visit(path, v)
	if v.IsArray() {
		for _, item := range v.Array() {
			walkJSON(path+"[]", item, visit)
		}
	}
	for name, member := range v.Map() {
		walkJSON(path+"."+name, member, visit)
	}
}

// teleportTable returns the URL of an empty table with Teleport's keys.
func teleportTable(t *testing.T) string {
	endpoint, name := env.DynamoDB(t), rand.Text()
	callAWS(t, endpoint, "dynamodb", "DynamoDB_20120810.CreateTable", `{"TableName":"`+name+`","BillingMode":"PAY_PER_REQUEST",
		"KeySchema":[{"AttributeName":"SessionID","KeyType":"HASH"},{"AttributeName":"EventIndex","KeyType":"RANGE"}],
		"AttributeDefinitions":[{"AttributeName":"SessionID","AttributeType":"S"},{"AttributeName":"EventIndex","AttributeType":"N"}]}`)
	return "dynamodb://" + name + "?endpoint=" + endpoint
}

// interruptedStatus interrupts a command while it waits for an answer.
func interruptedStatus(t *testing.T, s *server) int {
	process := make(chan *os.Process, 1)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = (<-process).Signal(os.Interrupt) // fails only if it has ended, which its status then shows
		<-r.Context().Done()
	}))
	defer silent.Close()
	cmd := s.command(t, "exhibit health --timeout 1m --url "+silent.URL)
	test.Must(t, cmd.Start())
	process <- cmd.Process
	_ = cmd.Wait() // the caller wants the status
	return cmd.ProcessState.ExitCode()
}
