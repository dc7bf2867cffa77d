package env

import (
	"context"
	"strings"
	"testing"

	"exhibit/internal/test"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachDatabaseIsPrivate(t *testing.T) {
	t.Parallel()
	for range 2 {
		test.Must(t, execSQL(t.Context(), Postgres(t), "CREATE TABLE only_once ()"))
	}
}

func TestPostgresKeepsItsDataOverKill(t *testing.T) {
	t.Parallel()
	s := StartPostgres(t, Options{})
	test.Must(t, execSQL(t.Context(), s.URL, "CREATE TABLE kept ()"))
	s.Kill()
	if s.accepts(t.Context()) == nil {
		t.Fatal("the killed server still listens")
	}
	s.Start()
	test.Must(t, execSQL(t.Context(), s.URL, "TABLE kept"))
}

func TestServersComeBackOnTheSamePort(t *testing.T) {
	t.Parallel()
	for _, s := range []*Server{StartRedis(t, Options{Durable: true}), StartMinIO(t, Options{})} {
		s.Stop()
		if s.accepts(t.Context()) == nil {
			t.Fatalf("the stopped %s still listens", s.name)
		}
		s.Start()
		test.Must(t, s.ready(context.Background()))
	}
}

func TestStreamServersAnswer(t *testing.T) {
	t.Parallel()
	test.Must(t, answersOK(StartInflux(t).URL+"/health")(t.Context()))
	test.Must(t, answersOK(DynamoDB(t)+"/moto-api/data.json")(t.Context()))
	// Kinesis refuses a request that is not signed.
	if err := answersOK(StartKinesis(t).URL)(t.Context()); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("Kinesis: got %v", err)
	}
}

func TestMissingToolSaysWhatToInstall(t *testing.T) {
	_, err := findTool("no-such-program")
	if err == nil || !strings.Contains(err.Error(), "no-such-program") || !strings.Contains(err.Error(), "make tools") {
		t.Fatalf("got %v", err)
	}
}
