// Package sink posts to a sink's receiver: a signed webhook, Splunk's HTTP Event Collector, or OTLP over HTTP.
package sink

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// Client is safe for concurrent use.
type Client struct{ http *http.Client }

// NewClient returns a client that gives each request this long. It follows no redirect and
// uses no proxy, since it could not judge the address behind one.
func NewClient(allowed Networks, timeout time.Duration) *Client {
	return &Client{&http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Control: allowed.control, Timeout: timeout}).DialContext, TLSHandshakeTimeout: timeout,
			MaxIdleConns: 256, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}}
}

// Close ends the connections that are idle.
func (c *Client) Close() { c.http.CloseIdleConnections() }

const maxAnswerBytes = 64 << 10

// Failure is why a receiver did not take a request.
type Failure struct {
	// Status is 0 if there was no answer.
	Status int
	// RetryAfter is how long the receiver has asked to be left alone.
	RetryAfter time.Duration
	// Said is the start of the receiver's answer, which belongs in no log.
	Said    string
	message string
}

func (f *Failure) Error() string { return f.message }

// InFull returns the message with what the receiver said, for the sink's tenant.
func (f *Failure) InFull() string { return strings.TrimSuffix(f.message+": "+f.Said, ": ") }

// Notify posts a JSON message to a webhook. id is the same each time that the message is sent.
func (c *Client) Notify(ctx context.Context, r Receiver, id string, message []byte) error {
	at := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, r.signingKey())
	mac.Write([]byte(id + "." + at + "."))
	mac.Write(message)
	_, err := c.post(ctx, r, message, http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {at},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	})
	return err
}

// answer is a receiver's 2xx.
type answer struct {
	contentType string
	body        []byte
}

// webPage goes by the text, since many servers label a plain "OK" as HTML.
var webPage = regexp.MustCompile(`^\x{FEFF}?\s*(?i:<!doctype html|<html)`)

// post returns *Failure unless the answer is a 2xx.
func (c *Client) post(ctx context.Context, r Receiver, body []byte, header http.Header) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.endpoint().String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, r.unreached(err)
	}
	header.Set("User-Agent", "exhibit")
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return answer{}, r.unreached(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 == 2 {
		if err != nil {
			err = r.unreached(err)
		} else if webPage.Match(text) {
			err = &Failure{Status: response.StatusCode, message: "the receiver answered with a web page, as a sign-in form would"}
		}
		return answer{response.Header.Get("Content-Type"), text}, err
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // the usual pause will do for a date
	f := &Failure{Status: response.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
	f.message = fmt.Sprintf("the receiver answered %d %s", f.Status, http.StatusText(f.Status))
	if f.Status/100 == 3 {
		f.message += "; a sink follows no redirect, so give it the final address"
	} else {
		f.Said = r.said(string(text))
	}
	return answer{}, f
}

// unreached words an error of the transport without the URL, or any address of the server's network.
func (r Receiver) unreached(err error) *Failure {
	if e, ok := errors.AsType[*url.Error](err); ok {
		if err = e.Err; e.Timeout() {
			return &Failure{message: "the receiver did not answer in time"}
		}
	}
	if errors.Is(err, errNotAllowed) {
		return &Failure{message: errNotAllowed.Error()}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return &Failure{message: "the receiver's name could not be resolved"}
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	}
	return &Failure{message: "the receiver could not be reached: " + r.excerpt(err.Error())}
}

// said returns what may be kept of a receiver's own text, which may quote an event.
func (r Receiver) said(text string) string {
	if r.Private {
		return ""
	}
	return r.excerpt(text)
}

// excerpt returns the start of a text, without the secret or the URL's parameters.
func (r Receiver) excerpt(text string) string {
	hidden := []string{r.Secret, r.Secret[strings.LastIndexByte(r.Secret, ' ')+1:], r.endpoint().RawQuery}
	for _, values := range r.endpoint().Query() {
		hidden = append(hidden, values...)
	}
	for _, secret := range hidden {
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, redact.Mask)
		}
	}
	return audit.Clip(redact.Text(audit.ClipField(strings.Join(strings.Fields(text), " "))), 200)
}
