package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/web"
)

var fullBody = strings.Repeat(" ", audit.MaxRequestBytes)

// take reads a body for the tenant, and returns its claim and the code of its refusal.
func (b *bodyBudget) take(tenant string, body io.Reader) (*claim, string) {
	held := &claim{tenant: tenant, interrupt: func() {}}
	_, err := b.read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", body), held)
	return held, audit.CodeOf(err)
}

func (b *bodyBudget) held() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

func TestLargeBodiesWaitForMemoryAndOneTenantCannotTakeItAll(t *testing.T) {
	budget := newBodyBudget()
	budget.maxWait, budget.slowAfter = 20*time.Millisecond, time.Millisecond // a whole body is never evicted
	want := func(code, tenant string, body io.Reader) *claim {
		t.Helper()
		held, got := budget.take(tenant, body)
		if got != code {
			t.Fatalf("a body of %s gave the code %q, want %q", tenant, got, code)
		}
		return held
	}
	for range shareBytes / audit.MaxRequestBytes {
		want("", "greedy", strings.NewReader(fullBody))
	}
	want("overloaded", "greedy", strings.NewReader(fullBody[:unbudgetedBytes+1]))
	want("", "greedy", strings.NewReader(fullBody[:unbudgetedBytes]))

	// A body of unknown length holds only what it needs.
	modest := want("", "modest", io.MultiReader(strings.NewReader(fullBody[:1<<20])))
	want("", "third", strings.NewReader(fullBody[2<<20:]))
	want("overloaded", "fourth", strings.NewReader(fullBody[:2<<20]))
	budget.release(modest)
	want("", "fourth", strings.NewReader(fullBody[:2<<20]))
}

// yielding lets other goroutines read their bodies between its own reads.
type yielding struct{ io.Reader }

func (y yielding) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return y.Reader.Read(p)
}

func TestHalfReadBodiesAllFinishWithinTheBudget(t *testing.T) {
	budget := newBodyBudget()
	budget.maxWait, budget.slowAfter = time.Minute, time.Hour
	var senders sync.WaitGroup
	for i := range 12 {
		senders.Go(func() {
			held, code := budget.take(fmt.Sprint(i%3), yielding{strings.NewReader(fullBody)})
			if total := budget.held(); code != "" || total > budgetBytes {
				t.Errorf("a body gave the code %q, with %d bytes held", code, total)
			}
			budget.release(held)
		})
	}
	senders.Wait()
	if budget.total != 0 || len(budget.tenants) != 0 || len(budget.arriving) != 0 || len(budget.reading) != 0 {
		t.Errorf("%d bytes are left of %v", budget.total, budget.tenants)
	}
}

func TestSlowBodiesThatFillTheBudgetMakeWayForAModestTenant(t *testing.T) {
	budget := newBodyBudget()
	budget.slowAfter = 10 * time.Millisecond
	server := httptest.NewServer(web.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := newClaim(r, r.URL.Path)
		defer budget.release(held)
		_, err := budget.read(w, r, held)
		fmt.Fprint(w, "code ", audit.CodeOf(err), ".")
	}), web.Config{}))
	defer server.Close()
	var slow []net.Conn
	for i := range 3 {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		test.Must(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST /%d HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", i, len(fullBody), fullBody[1:])
		env.Eventually(t, "the body is charged", func() bool { return budget.held() == (i+1)*len(fullBody) })
		slow = append(slow, conn)
	}
	charged := time.Now()
	env.Eventually(t, "the newest counts as slow too", func() bool { return time.Since(charged) >= budget.slowAfter })
	if _, code := budget.take("modest", strings.NewReader(fullBody[:98_000])); code != "" {
		t.Fatalf("the modest body gave %s", code)
	}
	for i, want := range []string{"code .", "code .", "code overloaded."} {
		if i < 2 {
			fmt.Fprint(slow[i], " ")
		}
		test.Must(t, slow[i].SetReadDeadline(time.Now().Add(20*time.Second)))
		if got, err := io.ReadAll(slow[i]); !strings.HasSuffix(string(got), want) {
			t.Errorf("slow sender %d got %q (%v), want %q", i, got, err, want)
		}
	}
}
