package api

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"exhibit/internal/audit"
	"exhibit/internal/web"
)

const (
	codeInvalid             = "invalid_request"
	codeTooLarge            = "request_too_large"
	codeBodyTimeout         = "body_timeout"
	codeUnsupportedEncoding = "unsupported_encoding"
)

// maxGzipBytes leaves room for the framing of a body that does not compress.
const maxGzipBytes = audit.MaxRequestBytes + 1<<20

// decoded returns the body without its Content-Encoding.
func decoded(r *http.Request) (io.Reader, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip", "x-gzip":
		// The limit stops an endless stream that decompresses to nothing.
		body, err := gzip.NewReader(http.MaxBytesReader(nil, r.Body, maxGzipBytes))
		if err != nil {
			return nil, unreadable(err)
		}
		return body, nil
	default:
		return nil, audit.Errorf(audit.Malformed, codeUnsupportedEncoding, "Content-Encoding is %.20q", encoding).WithHint("use gzip, or none")
	}
}

// unreadable returns the refusal for a failed read. It omits err's text, which may include the client's address.
func unreadable(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return audit.Errorf(audit.Malformed, codeBodyTimeout, "the body came too slowly").WithHint("nothing was stored; send it again")
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge()
	}
	return audit.Errorf(audit.Malformed, "unreadable_body", "the body is cut short, or is not the gzip that Content-Encoding says").
		WithHint("nothing was stored; send it again")
}

func tooLarge() error {
	return audit.Errorf(audit.TooLarge, codeTooLarge, "a request may hold at most %d MiB, after gunzip", audit.MaxRequestBytes>>20).
		WithHint("send the events in several requests, or use `exhibit import`")
}

const (
	// A body up to unbudgetedBytes needs no reservation: --max-requests bounds their total.
	unbudgetedBytes = 64 << 10
	// budgetBytes bounds all larger bodies together, and shareBytes those of one
	// tenant's tokens, so that slow senders of one tenant do not stop the others.
	budgetBytes = 3 * audit.MaxRequestBytes
	shareBytes  = 2 * audit.MaxRequestBytes
	reserveWait = 10 * time.Second
)

// bodyBudget bounds the memory that bodies of events take.
type bodyBudget struct {
	all    *semaphore.Weighted
	mu     sync.Mutex
	shares map[string]*semaphore.Weighted
}

func newBodyBudget() *bodyBudget {
	return &bodyBudget{all: semaphore.NewWeighted(budgetBytes), shares: map[string]*semaphore.Weighted{}}
}

// reservation is a part of the budget. The zero value reserves nothing.
type reservation struct {
	all, share *semaphore.Weighted
	bytes      int64
}

// shrink gives back all but keep bytes.
func (r *reservation) shrink(keep int64) {
	if spare := r.bytes - keep; spare > 0 {
		r.all.Release(spare)
		r.share.Release(spare)
		r.bytes = keep
	}
}

func (b *bodyBudget) reserve(ctx context.Context, tenant string, bytes int64) (reservation, error) {
	b.mu.Lock()
	share := b.shares[tenant]
	if share == nil {
		share = semaphore.NewWeighted(shareBytes)
		b.shares[tenant] = share
	}
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, reserveWait)
	defer cancel()
	if share.Acquire(ctx, bytes) != nil {
		return reservation{}, web.Overloaded()
	}
	if b.all.Acquire(ctx, bytes) != nil {
		share.Release(bytes)
		return reservation{}, web.Overloaded()
	}
	return reservation{all: b.all, share: share, bytes: bytes}, nil
}

// read returns the call's body. Whether or not it fails, the caller shrinks
// held to nothing once done with the body.
func (b *bodyBudget) read(c *call, held *reservation) ([]byte, error) {
	source, err := decoded(c.r)
	if err != nil {
		return nil, err
	}
	most, guess := int64(audit.MaxRequestBytes), int64(4<<10)
	if source == io.Reader(c.r.Body) && c.r.ContentLength >= 0 {
		if c.r.ContentLength > most {
			return nil, tooLarge()
		}
		most, guess = c.r.ContentLength, c.r.ContentLength
	}
	body, ended, err := readUpTo(source, make([]byte, 0, min(guess, unbudgetedBytes)+1), unbudgetedBytes)
	if ended || err != nil {
		return body, err
	}
	if *held, err = b.reserve(c.ctx, c.by.Tenant, most); err != nil {
		return nil, err
	}
	body, ended, err = readUpTo(source, slices.Grow(body, max(int(guess)+1-len(body), 0)), int(most))
	if err == nil && !ended {
		err = tooLarge()
	}
	held.shrink(int64(len(body)))
	return body, err
}

// readUpTo appends to body until the source ends or body is longer than limit.
func readUpTo(source io.Reader, body []byte, limit int) (_ []byte, ended bool, _ error) {
	for len(body) <= limit {
		if len(body) == cap(body) {
			body = append(make([]byte, 0, min(4*len(body), limit+1)), body...)
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if err == io.EOF {
			return body, len(body) <= limit, nil
		}
		if err != nil {
			return nil, false, unreadable(err)
		}
	}
	return body, false, nil
}
