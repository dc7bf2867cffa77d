package env

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"exhibit/internal/test"
)

// sharedPrefix begins the name of a test's database on the shared server.
const sharedPrefix = "test_"

var (
	sharedPostgres = shared(preparePostgres)
	// Loopback is open to the machine's other users, so the superuser has a password.
	postgresPassword = rand.Text()
	serial           atomic.Int64
)

// Postgres returns the URL of a new, empty database, as its superuser, on a
// server that the tests of this process share.
func Postgres(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "template1")
}

// Template returns a function like Postgres, whose databases are copies of one that prepare has filled. That is done
// once in a process, and prepare must close its connections.
func Template(prepare func(url string) error) func(testing.TB) string {
	name := fmt.Sprintf("template_%d", serial.Add(1))
	made := sync.OnceValue(func() error {
		s, err := sharedPostgres()
		if err == nil {
			err = execSQL(context.Background(), s.URL, "CREATE DATABASE "+name)
		}
		if err != nil {
			return err
		}
		return prepare(postgresURL(s.Addr, name))
	})
	return func(t testing.TB) string {
		t.Helper()
		test.Must(t, made())
		return newDatabase(t, name)
	}
}

// CopyDatabase returns the URL of a copy of a database that Postgres has
// returned and that nothing is connected to.
func CopyDatabase(t testing.TB, url string) string {
	t.Helper()
	original, err := pgconn.ParseConfig(url)
	test.Must(t, err)
	closeIdle(url)
	return newDatabase(t, original.Database)
}

func newDatabase(t testing.TB, template string) string {
	t.Helper()
	s, err := sharedPostgres()
	test.Must(t, err)
	name := fmt.Sprintf("%s%d", sharedPrefix, serial.Add(1))
	test.Must(t, execSQL(context.Background(), s.URL, "CREATE DATABASE "+name+" TEMPLATE "+template))
	url := postgresURL(s.Addr, name)
	t.Cleanup(func() {
		closeIdle(url)
		if err := execSQL(context.Background(), s.URL, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop test database: %v", err)
		}
	})
	return url
}

// StartPostgres starts a private Postgres. Its URL names an empty database.
func StartPostgres(t testing.TB, o Options) *Server {
	t.Helper()
	return private(t, preparePostgres, o)
}

func postgresURL(addr, database string) string {
	return "postgres://exhibit:" + postgresPassword + "@" + addr + "/" + database + "?sslmode=disable"
}

func execSQL(ctx context.Context, url, sql string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

func preparePostgres(o Options) (*Server, error) {
	s, err := newServer("postgres")
	if err != nil {
		return nil, err
	}
	s.URL = postgresURL(s.Addr, "postgres")
	s.ready = func(ctx context.Context) error { return execSQL(ctx, s.URL, "SELECT 1") }
	args := []string{"--max_connections=300", "--max_locks_per_transaction=512", "--max_wal_size=4GB"}
	if o.Durable {
		args = append(args, "--shared_buffers=256MB")
	} else {
		args = append(args, "--fsync=off", "--full_page_writes=off", "--wal_init_zero=off", "--jit=off")
	}
	args = append(args, o.Args...)

	in, err := findPostgres()
	if err != nil {
		return s, s.useContainer(err, args, "POSTGRES_PASSWORD="+postgresPassword)
	}
	// The server's user gets the folder, with the password and the data in it.
	password := filepath.Join(s.dir, "password")
	if err := errors.Join(os.WriteFile(password, []byte(postgresPassword), 0o600), in.Account.Own(password), in.Account.Own(s.dir)); err != nil {
		return nil, err
	}
	data := filepath.Join(s.dir, "data")
	initdb := in.Command("initdb", "-D", data, "--username=exhibit", "--pwfile="+password, "--auth=password",
		"--encoding=UTF8", "--locale=C", "--no-sync")
	// The password is random, and tests connect often, so it needs no slow hash.
	if in.Major >= 16 {
		initdb.Args = append(initdb.Args, "--set=scram_iterations=1")
	} else {
		initdb.Args = append(initdb.Args, "--auth=md5")
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	args = append(args, "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "")
	s.useProcess(syscall.SIGINT, syscall.SIGQUIT, func() *exec.Cmd { return in.Command("postgres", args...) })
	return s, nil
}
