package web

import (
	"io"
	"net/http"
	"time"

	"exhibit/internal/audit"
)

// exchange is one request's state, and the writer of its answer.
type exchange struct {
	http.ResponseWriter
	control       *http.ResponseController
	clientTimeout time.Duration
	answerTimer   *time.Timer

	id, address, caller, code string
	quiet                     bool
	status                    int
	written                   int64
}

type exchangeKey struct{}

// exchangeOf returns the request's exchange, or a placeholder for a request that has not come through Wrap.
func exchangeOf(r *http.Request) *exchange {
	if x, ok := r.Context().Value(exchangeKey{}).(*exchange); ok {
		return x
	}
	return &exchange{address: clientAddress(r, nil)}
}

// Caller returns by with the request's id, address and user agent, and names
// by in the access log.
func Caller(r *http.Request, by audit.Caller) audit.Caller {
	x := exchangeOf(r)
	x.caller = by.ID
	by.RequestID, by.SourceIP, by.UserAgent = x.id, x.address, r.UserAgent()
	return by
}

// RequestID returns the id under which the request is logged.
func RequestID(r *http.Request) string { return exchangeOf(r).id }

// AllowLong lets the handler work for as long as the client waits.
func AllowLong(r *http.Request) {
	if timer := exchangeOf(r).answerTimer; timer != nil {
		timer.Stop()
	}
}

// Quiet logs the request at debug level if it succeeds.
func Quiet(r *http.Request) { exchangeOf(r).quiet = true }

// Unwrap lets http.ResponseController reach the underlying writer.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	if x.status == 0 && status >= http.StatusOK {
		x.status = status
		x.answerTimer.Stop()
	}
	x.renewWriteDeadline()
	x.ResponseWriter.WriteHeader(status)
}

// Write renews the write deadline for each piece, so that a long response is
// cut off only if the client stalls.
func (x *exchange) Write(p []byte) (total int, err error) {
	const piece = 64 << 10
	if x.status == 0 {
		x.WriteHeader(http.StatusOK)
	}
	for total < len(p) && err == nil {
		x.renewWriteDeadline()
		var n int
		n, err = x.ResponseWriter.Write(p[total:min(total+piece, len(p))])
		total += n
	}
	x.written += int64(total)
	return total, err
}

func (x *exchange) renewWriteDeadline() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.clientTimeout)) // if the connection is closed, the write fails too
}

// minBodyRate is the rate, in bytes a second, below which a client runs out of time.
const minBodyRate = 16 << 10

// pacedBody cuts off a client that stalls or trickles. Time spent waiting
// is taken from allowance, and each byte that arrives adds 1/minBodyRate seconds.
type pacedBody struct {
	io.ReadCloser
	control                 *http.ResponseController
	allowance, maxAllowance time.Duration
	ended                   bool
}

func pace(body io.ReadCloser, control *http.ResponseController, timeout time.Duration) io.ReadCloser {
	// This also limits how long net/http spends draining a body that the handler does not read.
	_ = control.SetReadDeadline(time.Now().Add(timeout))
	return &pacedBody{ReadCloser: body, control: control, allowance: timeout, maxAllowance: timeout}
}

func (b *pacedBody) Read(p []byte) (int, error) {
	// After the body, net/http keeps reading to detect a disconnect, and would
	// mistake an expired deadline for one. So set no new deadline.
	if b.ended {
		return b.ReadCloser.Read(p)
	}
	started := time.Now()
	_ = b.control.SetReadDeadline(started.Add(b.allowance)) // if the connection is closed, the read fails too
	n, err := b.ReadCloser.Read(p)
	b.allowance = min(b.allowance-time.Since(started)+time.Duration(n)*time.Second/minBodyRate, b.maxAllowance)
	b.ended = err != nil
	return n, err
}
