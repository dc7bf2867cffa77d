package env

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"exhibit/internal/test"
)

// idle holds a connection by its URL from one SELECT to the next, since tests poll and a new one costs more than
// their query. Other statements may change the session, and a private server may be killed, so those keep none.
var idle sync.Map

func closeIdle(url string) {
	if conn, ok := idle.LoadAndDelete(url); ok {
		_ = conn.(*pgconn.PgConn).Close(context.Background())
	}
}

func takeConnection(t testing.TB, url string) *pgconn.PgConn {
	t.Helper()
	if conn, ok := idle.LoadAndDelete(url); ok {
		return conn.(*pgconn.PgConn)
	}
	conn, err := pgconn.Connect(context.Background(), url)
	test.Must(t, err)
	return conn
}

func releaseConnection(conn *pgconn.PgConn, url, statements string) {
	if strings.HasPrefix(strings.TrimSpace(statements), "SELECT") && strings.Contains(url, "/"+sharedPrefix) {
		if _, another := idle.LoadOrStore(url, conn); !another {
			return
		}
	}
	_ = conn.Close(context.Background())
}

// SQL runs statements in the database at url, and returns the rows of the last
// one as text.
func SQL(t testing.TB, url, statements string) (rows [][]string) {
	t.Helper()
	conn := takeConnection(t, url)
	defer releaseConnection(conn, url, statements)
	results, err := conn.Exec(context.Background(), statements).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = string(v)
		}
		rows = append(rows, row)
	}
	return rows
}

// SetReadOnly makes a private server refuse writes, on the connections that it has too, or take them again.
func SetReadOnly(t testing.TB, url string, readOnly bool) {
	t.Helper()
	SQL(t, url, fmt.Sprint(`ALTER SYSTEM SET default_transaction_read_only = `, readOnly))
	SQL(t, url, `SELECT pg_reload_conf()`)
	Eventually(t, "the server has read its settings", func() bool { return (SQL(t, url, `SHOW transaction_read_only`)[0][0] == "on") == readOnly })
}
