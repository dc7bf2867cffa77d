package cli

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"

	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test/env"
)

// TestScripts runs the terminal sessions in testdata/script. Beside the usual
// commands they have:
//
//	serve [FLAG...]      start a server on $EXHIBIT_DATA, and set $URL and $DATABASE
//	post PATH FILE       send a file to the server as the operator, and demand a 200
//	halt                 stop it
//	backup, restore      copy the stopped server's database, and go back to the copy
//	sql STATEMENTS       run them as the database's superuser
//	capture NAME REGEXP  set $NAME to the first group that matches in stdout
//	age-key FILE         write a secret key, and set $RECIPIENT
//	receiver             start a webhook's receiver, and set $HOOK and $SECRET
//	await REGEXP ARG...  run exhibit until its stdout matches
func TestScripts(t *testing.T) {
	for _, name := range scripts(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &session{t: t, data: t.TempDir(), database: postgrestest.Database(t)}
			testscript.Run(t, testscript.Params{
				Files: []string{filepath.Join("testdata", "script", name)},
				Setup: s.setUp,
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"serve": s.serve, "post": s.post, "capture": capture, "age-key": ageKey, "receiver": s.receiver, "await": s.await,
					"halt":    func(*testscript.TestScript, bool, []string) { s.server.Stop() },
					"backup":  func(*testscript.TestScript, bool, []string) { s.backup = env.CopyDatabase(t, s.database) },
					"restore": func(*testscript.TestScript, bool, []string) { s.database = s.backup },
					"sql":     func(_ *testscript.TestScript, _ bool, args []string) { s.server.SQL(strings.Join(args, " ")) },
				},
			})
		})
	}
}

func scripts(t *testing.T) []string {
	names, err := fs.Glob(os.DirFS("testdata/script"), "*.txtar")
	if err != nil || len(names) == 0 {
		t.Fatal("no scripts:", err)
	}
	return names
}

type session struct {
	t                      *testing.T
	data, database, backup string
	server                 *servertest.Server
}

func (s *session) setUp(script *testscript.Env) error {
	script.Setenv("EXHIBIT_DATA", s.data)
	script.Setenv("REDIS", env.Redis(s.t))
	script.Setenv("PATH", filepath.Dir(env.Build(s.t, "./cmd/exhibit"))+string(filepath.ListSeparator)+script.Getenv("PATH"))
	script.Setenv("DAY", time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly))
	return nil
}

func (s *session) serve(ts *testscript.TestScript, _ bool, args []string) {
	var err error
	s.server, err = servertest.Try(s.t, servertest.Options{Args: args, Data: s.data, DatabaseURL: s.database})
	ts.Check(err)
	ts.Setenv("URL", s.server.URL)
	ts.Setenv("DATABASE", s.database)
	env.Eventually(s.t, "the server names its address", func() bool {
		_, err := os.Stat(filepath.Join(s.data, "server.url"))
		return err == nil
	})
}

func (s *session) post(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.server.URL+args[0], strings.NewReader(ts.ReadFile(args[1])))
	ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+s.server.Token)
	answer, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		ts.Fatalf("the server answered %s", answer.Status)
	}
}

func (s *session) receiver(ts *testscript.TestScript, _ bool, _ []string) {
	r := sinktest.Start(s.t)
	ts.Setenv("HOOK", r.URL)
	ts.Setenv("SECRET", r.Secret)
}

func (s *session) await(ts *testscript.TestScript, _ bool, args []string) {
	env.Eventually(s.t, strings.Join(args, " "), func() bool {
		return ts.Exec("exhibit", args[1:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout"))
	})
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func ageKey(ts *testscript.TestScript, _ bool, args []string) {
	identity, err := age.GenerateX25519Identity()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(identity.String()+"\n"), 0o600))
	ts.Setenv("RECIPIENT", identity.Recipient().String())
}
