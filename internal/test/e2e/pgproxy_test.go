package e2e

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"exhibit/internal/test"
)

// proxyPostgres returns a URL that leads to the same database through a proxy.
// Just before a transaction that has changed rows would commit, the proxy asks
// faults what to do, and may cut the connection before or after the commit.
func proxyPostgres(t *testing.T, databaseURL string, faults *faults) string {
	u, err := url.Parse(databaseURL)
	test.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	test.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	upstream := u.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go proxyConnection(client, upstream, faults)
		}
	}()
	u.Host = listener.Addr().String()
	return u.String()
}

type pgConnection struct {
	client, server net.Conn
	faults         *faults

	mu      sync.Mutex
	changed *sync.Cond
	closed  bool
	inTx    bool
	// running holds the statements that the server has yet to complete.
	running []string
	// writes names what the transaction has changed so far.
	writes []string
	// cutAtEnd swallows the answer to a commit.
	cutAtEnd bool
}

func proxyConnection(client net.Conn, upstream string, faults *faults) {
	defer client.Close()
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	defer server.Close()
	c := &pgConnection{client: client, server: server, faults: faults}
	c.changed = sync.NewCond(&c.mu)
	go c.relayAnswers()
	c.relayQueries()
}

// readMessage reads one message, whose length follows prefix bytes of type.
func readMessage(r io.Reader, prefix int) ([]byte, error) {
	m := make([]byte, prefix+4)
	if _, err := io.ReadFull(r, m); err != nil {
		return nil, err
	}
	m = append(m, make([]byte, binary.BigEndian.Uint32(m[prefix:])-4)...)
	_, err := io.ReadFull(r, m[prefix+4:])
	return m, err
}

// text returns the nth zero-terminated string of a message.
func text(m []byte, n int) string { return string(bytes.SplitN(m[5:], []byte{0}, n+2)[n]) }

func (c *pgConnection) relayQueries() {
	in := bufio.NewReader(c.client)
	prepared := map[string]string{}
	for prefix := 0; ; prefix = 1 { // the first message has no type
		m, err := readMessage(in, prefix)
		if err != nil {
			return
		}
		commits := false
		c.mu.Lock()
		switch {
		case prefix == 0:
		case m[0] == 'P':
			prepared[text(m, 0)] = text(m, 1)
		case m[0] == 'B':
			c.running = append(c.running, prepared[text(m, 1)])
		case m[0] == 'Q':
			c.note(text(m, 0)) // whether it changes rows shows too late
			commits = text(m, 0) == "commit" || !c.inTx
		case m[0] == 'S' && !c.inTx:
			// Outside a transaction this message commits, so learn first what it would.
			_, _ = c.server.Write([]byte{'H', 0, 0, 0, 4}) // a failure ends relayAnswers
			for len(c.running) > 0 && !c.closed {
				c.changed.Wait()
			}
			commits = true
		}
		mode := succeeds
		if commits && len(c.writes) > 0 {
			mode = c.faults.at("postgres: " + strings.Join(c.writes, ", "))
		}
		c.cutAtEnd = c.cutAtEnd || mode == doneButFailed
		c.mu.Unlock()
		if mode == notDone {
			return
		}
		if _, err := c.server.Write(m); err != nil {
			return
		}
	}
}

var writeClause = regexp.MustCompile(`(INSERT INTO|DELETE FROM|CREATE TABLE|DROP TABLE) [a-z_]+|UPDATE \w+ SET \w+( = '\w+'| = NULL)?`)

// clausesOf remembers the matches of each statement, since matching is slow under the race detector.
var clausesOf sync.Map

func (c *pgConnection) note(statement string) {
	clauses, known := clausesOf.Load(statement)
	if !known {
		clauses = writeClause.FindAllString(statement, -1)
		clausesOf.Store(statement, clauses)
	}
	for _, clause := range clauses.([]string) {
		if !slices.Contains(c.writes, clause) {
			c.writes = append(c.writes, clause)
		}
	}
}

func (c *pgConnection) relayAnswers() {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.closed = true
		c.changed.Broadcast()
		_ = c.client.Close()
	}()
	in := bufio.NewReader(c.server)
	for {
		m, err := readMessage(in, 1)
		if err != nil {
			return
		}
		c.mu.Lock()
		swallow := c.cutAtEnd
		switch {
		case m[0] == 'C' && len(c.running) > 0:
			if !strings.HasSuffix(text(m, 0), " 0") {
				c.note(c.running[0])
			}
			c.running = c.running[1:]
		case m[0] == 'E':
			c.running = nil
		case m[0] == 'Z':
			if c.inTx = m[5] != 'I'; !c.inTx {
				c.writes = nil
			}
		}
		c.changed.Broadcast()
		c.mu.Unlock()
		if swallow && m[0] == 'Z' {
			return
		}
		if !swallow {
			if _, err := c.client.Write(m); err != nil {
				return
			}
		}
	}
}
