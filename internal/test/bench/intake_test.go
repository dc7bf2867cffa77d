//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// emptyTables gives the next run nothing to build on. The ledger is left alone,
// so each run uses a tenant of its own.
func (s *site) emptyTables() {
	s.sql(`TRUNCATE events; DROP TABLE IF EXISTS plain; CREATE TABLE plain (LIKE events INCLUDING INDEXES)`)
	s.sql(`CHECKPOINT`)
}

var tenants atomic.Int64

func (s *site) newTenant() string {
	name := fmt.Sprint("run-", tenants.Add(1))
	call[audit.Tenant](s, http.MethodPut, "tenants/"+name, `{}`)
	return name
}

func (s *site) wantRows(table string, want int) {
	if got := s.sql(`SELECT count(*) FROM ` + table)[0][0]; got != strconv.Itoa(want) {
		s.t.Fatalf("%s has %s rows, want %d", table, got, want)
	}
}

func TestIntakeInBatches(t *testing.T) {
	s := newSite(t)
	bodies := slices.Collect(batches(1, *million, tenDays))
	s.load(tenant, slices.Values(bodies), 2)
	shell(t, s.dir, `"$1" "$2" -c "COPY (SELECT * FROM events ORDER BY time) TO STDOUT" > rows.tsv`, s.psqlBin, s.postgres.URL)
	rate := func(table string, load func()) float64 {
		s.emptyTables()
		seconds := timed(load)
		s.wantRows(table, *million)
		return float64(*million) / seconds
	}
	overHTTP := func(clients int) func() float64 {
		return func() float64 {
			name := s.newTenant()
			return rate("events", func() { s.load(name, slices.Values(bodies), clients) })
		}
	}
	m := medians(overHTTP(1), overHTTP(4), func() float64 {
		return rate("plain", func() { shell(t, s.dir, `"$1" "$2" -c "COPY plain FROM STDIN" < rows.tsv`, s.psqlBin, s.postgres.URL) })
	})
	report("batches of %d, until sealed: %.0f events/s from one client (%.2fx), %.0f from four (%.2fx); COPY FROM %.0f rows/s",
		batchSize, m[0], m[0]/m[2], m[1], m[1]/m[2], m[2])
}

// singles returns sample events of yesterday, one to a request body.
func singles(seed uint64, n int) (bodies [][]byte) {
	for batch := range batches(seed, n, (today - 1).Range()) {
		bodies = slices.AppendSeq(bodies, bytes.Lines(batch))
	}
	return bodies
}

// sender is a client as lean as pgbench's, since both share the server's cores.
type sender struct {
	conn   net.Conn
	in     *bufio.Reader
	header string
	buf    []byte
}

func (s *site) newSender(tenant string) *sender {
	conn, err := net.Dial("tcp", s.api.Addr)
	test.Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return &sender{conn: conn, in: bufio.NewReader(conn), header: fmt.Sprintf(
		"POST /v1/tenants/%s/events HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n", tenant, s.token)}
}

func (c *sender) send(body []byte) error {
	c.buf = fmt.Appendf(c.buf[:0], "%sContent-Length: %d\r\n\r\n%s", c.header, len(body), body)
	if _, err := c.conn.Write(c.buf); err != nil {
		return err
	}
	answer, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("intake answered %s", answer.Status)
	}
	_, err = io.Copy(io.Discard, answer.Body)
	return err
}

// insertOne is a row like a stored sample event.
const insertOne = `\set actor random(1, 5000)
\set n random(1, 1000000000000000)
INSERT INTO plain VALUES (clock_timestamp(), now(), :client_id, 'default', gen_random_uuid(), 'user-' || :actor::int || '@example.com',
	'document.read', 'success', 'document', 'doc_' || :n::bigint % 1000000, 'ses_' || :n::bigint % 50000, 'req_' || :n::bigint, '', '', '',
	'k1:0123456789abcdef', 'k1:0123456789abcdef', sha256(int8send(:n::bigint)), '0123456789abcdef', int8send(:n::bigint) || int8send(:n::bigint),
	'{"region":"eu-west-1","latency_ms":12}');
`

func TestIntakeOfSingleEvents(t *testing.T) {
	const clients = 64
	s, each := newSite(t), *million/10/clients
	bodies := singles(1, each*clients)
	test.Must(t, os.WriteFile(filepath.Join(s.dir, "insert.sql"), []byte(insertOne), 0o600))
	pgbench := func(protocol string) func() float64 {
		return func() float64 {
			s.emptyTables()
			out := shell(t, s.dir, `"$1" -n -c "$2" -j 2 -t "$3" -M "$4" -f insert.sql "$5"`,
				env.Tool(t, "pgbench"), strconv.Itoa(clients), strconv.Itoa(each), protocol, s.postgres.URL)
			s.wantRows("plain", len(bodies))
			return numberAfter(t, out, "tps =")
		}
	}
	m := medians(func() float64 {
		s.emptyTables()
		name := s.newTenant()
		var senders errgroup.Group
		var next atomic.Int64
		seconds := timed(func() {
			for range clients {
				c := s.newSender(name)
				senders.Go(func() (err error) {
					for i := 0; i < each && err == nil; i++ {
						err = c.send(bodies[next.Add(1)-1])
					}
					return err
				})
			}
			test.Must(t, senders.Wait())
		})
		s.wantRows("events", len(bodies))
		return float64(len(bodies)) / seconds
	}, pgbench("simple"), pgbench("prepared"))
	report("single events from %d clients: %.0f/s; pgbench %.0f/s (%.2fx), with prepared statements %.0f/s (%.2fx)",
		clients, m[0], m[1], m[0]/m[1], m[2], m[0]/m[2])
}
