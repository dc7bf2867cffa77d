package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/testenv"
)

const clients = 64

// BenchmarkSingleEvents sends one event a request, with every role running, and
// then has pgbench INSERT as many rows into a table of the same shape, on the
// same durable Postgres.
func BenchmarkSingleEvents(b *testing.B) {
	database := testenv.StartPostgres(b, testenv.Options{Durable: true}).URL
	s := servertest.StartWith(b, servertest.Options{DatabaseURL: database})
	host, token := strings.TrimPrefix(s.URL, "http://"), s.NewToken(audit.Writer, "default")
	var sent atomic.Int64
	var senders errgroup.Group
	b.ResetTimer()
	for range clients {
		// Like pgbench, the client is to cost as little as it can.
		senders.Go(func() error {
			conn, err := net.Dial("tcp", host)
			if err != nil {
				return err
			}
			defer conn.Close()
			answers := bufio.NewReader(conn)
			for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
				event := fmt.Sprintf(`{"time":"%sT12:00:00.%06dZ","id":"e%d","actor":"user%d@example.com","action":"role.grant","status":"success",`+
					`"target_type":"user","target_id":"u%d","session_id":"s%d","source_ip":"192.0.2.7","user_agent":"curl/8.5","details":{"role":"billing"}}`,
					yesterday, n%1e6, n, n%500, n%5000, n%2000)
				fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", events, host, token, len(event), event)
				resp, err := http.ReadResponse(answers, nil)
				if err != nil {
					return err
				}
				receipt, err := io.ReadAll(resp.Body)
				if resp.Body.Close(); err != nil || !strings.Contains(string(receipt), `"accepted":1`) {
					return errors.Join(err, fmt.Errorf("the answer is %d %s", resp.StatusCode, receipt))
				}
			}
			return nil
		})
	}
	if err := senders.Wait(); err != nil {
		b.Fatal(err)
	}
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
	s.Stop()
	b.ReportMetric(pgbenchRate(b, database), "pgbench-rows/s")
}

func pgbenchRate(b *testing.B, database string) float64 {
	testenv.SQL(b, database, `CREATE TABLE plain (LIKE events INCLUDING ALL)`)
	pgbench := exec.CommandContext(b.Context(), testenv.Tool(b, "pgbench"), "--no-vacuum", "--protocol=prepared", "--jobs=2", "--file=-",
		fmt.Sprint("--client=", clients), fmt.Sprint("--transactions=", b.N/clients+1), database)
	pgbench.Stdin = strings.NewReader(`\set n random(1, 1000000000)
INSERT INTO plain VALUES (now(), now(), :n, 'default', 'e' || :n::int, 'user' || :n::int % 500 || '@example.com', 'role.grant', 'success',
	'user', 'u' || :n::int % 5000, 's' || :n::int % 2000, '', '', '', '', repeat('a', 32), repeat('b', 32),
	repeat('c', 32)::bytea, repeat('d', 16)::bytea, int8send(:n), '{"role":"billing"}');
`)
	out, err := pgbench.CombinedOutput()
	tps := regexp.MustCompile(`tps = ([\d.]+)`).FindSubmatch(out)
	if err != nil || tps == nil {
		b.Fatalf("pgbench: %v\n%s", err, out)
	}
	rate, _ := strconv.ParseFloat(string(tps[1]), 64) // the pattern admits only numbers
	return rate
}
