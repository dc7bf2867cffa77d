package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger/check"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// unsized hides a body's length, so that it is sent in chunks.
func unsized(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestEventsAreTakenInEveryForm(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	const post = "POST " + events
	for i, tc := range []struct {
		got  answer
		want audit.Receipt
	}{
		{c.do(post, eventLines(0, 1)), audit.Receipt{Accepted: 1}},
		{c.do(post, "["+eventLines(0, 1)+","+eventLines(1, 1)+"]", "Content-Type", "application/json"), audit.Receipt{Accepted: 1, Duplicates: 1}},
		{c.do(post, eventLines(0, 1000), "Content-Type", "application/x-ndjson"), audit.Receipt{Accepted: 998, Duplicates: 2}},
		{c.do(post, gzipped(eventLines(1000, 1000)), "Content-Encoding", "gzip"), audit.Receipt{Accepted: 1000}},
		{c.stream(post, unsized(eventLines(1000, 1001))), audit.Receipt{Accepted: 1, Duplicates: 1000}},
	} {
		equal(t, fmt.Sprint("receipt ", i), decode[audit.Receipt](tc.got.want(200)), tc.want)
	}
}

func TestALargeBatchIsStoredWholeAndOnce(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	large := func(count int) string {
		return strings.ReplaceAll(eventLines(0, count), "}\n", `,"details":{"note":"`+strings.Repeat("word ", 2000)+`"}}`+"\n")
	}
	equal(t, "receipt", decode[audit.Receipt](c.do("POST "+events, large(150)).want(200)), audit.Receipt{Accepted: 150})
	equal(t, "receipt", decode[audit.Receipt](c.do("POST "+events, large(300)).want(200)), audit.Receipt{Accepted: 150, Duplicates: 150})
	report := decode[check.Report](c.do("POST /v1/tenants/default/ledger/check", "").want(200))
	if !report.OK || report.Rows != 300 {
		t.Errorf("the ledger check gave %+v", report)
	}
}

func TestBodiesBeyondTheLimitsStoreNothing(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	const post = "POST " + events
	event := eventLines(0, 1)
	full := event + strings.Repeat(" ", audit.MaxRequestBytes-len(event))
	bomb := strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 100) // gzip members add up

	c.do(post, full+" ", "Expect", "100-continue").refused(413, "request_too_large", "16 MiB")
	c.stream(post, unsized(full+" ")).refused(413, "request_too_large", "16 MiB")
	c.do(post, gzipped(event)+bomb, "Content-Encoding", "gzip").refused(413, "request_too_large", "after gunzip")
	c.do("POST "+exports, bomb, "Content-Encoding", "gzip").refused(413, "request_too_large")
	c.do(post, strings.Repeat("{}\n", audit.MaxRequestEvents+1)).refused(413, "too_many_events")

	packed := gzipped(eventLines(0, 100))
	c.do(post, packed[:len(packed)-4], "Content-Encoding", "gzip").refused(400, "unreadable_body")
	c.do(post, event, "Content-Encoding", "gzip").refused(400, "unreadable_body")
	c.do(post, event, "Content-Encoding", "br").refused(415, "unsupported_encoding", "gzip")

	bad := decode[wire.Problem](c.do(post, event+`{"action":"a"}`+"\n"+event+`{"who":1}`).refused(422, "invalid_event"))
	if len(bad.Errors) != 2 || bad.Errors[0].Line != 2 || bad.Errors[1].Line != 4 {
		t.Errorf("the refused events are %+v", bad.Errors)
	}
	equal(t, "events stored", len(decode[eventPage](c.do("GET "+events, "").want(200)).Events), 0)
	equal(t, "a body of exactly the limit", decode[audit.Receipt](c.do(post, full).want(200)), audit.Receipt{Accepted: 1})
}

func TestATenantOverItsRateIsToldWhenToComeBack(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	c.do("PUT /v1/tenants/default", `{"rate_limit":1}`).want(200)
	c.do("POST "+events, eventLines(0, 500)).want(200)
	if after := c.do("POST "+events, eventLines(500, 1)).refused(429, "rate_limited").header.Get("Retry-After"); len(after) != 3 {
		t.Errorf("Retry-After is %q, want some hundred seconds", after)
	}
}

func TestEventsThatShareAnInstantPageExactlyOnce(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	var senders sync.WaitGroup
	var sent []string
	for batch := range 10 {
		senders.Go(func() { c.do("POST "+events, eventLines(batch*25, 25)) })
		for i := range 25 {
			sent = append(sent, fmt.Sprint("e", batch*25+i))
		}
	}
	senders.Wait()
	walk := func(query string) (ids []string) {
		for cursor := ""; len(ids) <= len(sent); {
			page := decode[eventPage](c.do("GET "+events+"?"+query+"&cursor="+cursor, "").want(200))
			for _, e := range page.Events {
				ids = append(ids, e.ID)
			}
			if cursor = page.NextCursor; cursor == "" {
				break
			}
		}
		return ids
	}
	ascending, descending := walk("limit=7"), walk("limit=25&order=desc&actor=ops@example.com")
	equal(t, "the events", slices.Sorted(slices.Values(ascending)), slices.Sorted(slices.Values(sent)))
	slices.Reverse(descending)
	equal(t, "the descending order, reversed", descending, ascending)

	cursor := decode[eventPage](c.do("GET "+events+"?limit=1", "").want(200)).NextCursor
	c.do("GET "+events+"?order=desc&cursor="+cursor, "").refused(422, "invalid_cursor", "another query")
}

func TestEachParameterNarrowsASearchAndNoRawValueLeaks(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	c.do("POST "+events, eventLines(0, 3)+`{"time":"`+yesterday+`T10:00:00Z","id":"it","actor":"dev","action":"role.grant","status":"failure",
		"target_type":"user","target_id":"u 42","session_id":"s9","request_id":"r7","source_ip":"192.0.2.7","user_agent":"probe/8.5",
		"details":{"role":"billing","n":12345678901234567890}}`, "User-Agent", "probe/8.5").want(200)
	shown := ""
	for _, query := range []string{
		"actor=dev", "action=role.grant", "status=failure", "target_type=user", "target_id=u+42", "session_id=s9", "request_id=r7",
		"source_ip=192.0.2.7", "to=" + yesterday + "T11:00:00Z", "to=" + yesterday + "T13:00:00+02:00", "to=" + yesterday + "T20:00&tz=Asia/Tokyo",
	} {
		a := c.do("GET "+events+"?"+query, "").want(200)
		if found := decode[eventPage](a).Events; len(found) != 1 || found[0].ID != "it" {
			t.Errorf("%s found %s", query, a.body)
		}
		shown += a.body
	}
	equal(t, "events from 11:00", len(decode[eventPage](c.do("GET "+events+"?from="+yesterday+"T11:00:00Z", "").want(200)).Events), 3)
	equal(t, "events of an actor with a NUL", len(decode[eventPage](c.do("GET "+events+"?actor=%00%ff", "").want(200)).Events), 0)
	env.Eventually(t, "the searches are logged", func() bool { return strings.Contains(c.Log(), "GET /v1/tenants/{tenant}/events") })
	shown += c.Log() + c.do("GET /metrics", "").want(200).body
	for _, raw := range []string{"192.0.2.7", "probe/8.5", "billing", c.Token} {
		if strings.Contains(shown, raw) {
			t.Errorf("%q is in an answer, the log or the metrics", raw)
		}
	}

	const details = "GET " + events + "?actor=dev&include_details=true"
	c.do(details, "").refused(403, "details_not_allowed")
	c.do("PUT /v1/tenants/default", `{"allow_details":true}`).want(200)
	c.as(c.NewToken(audit.Reader, "default")).do(details, "").refused(403, "forbidden")
	equal(t, "details", string(decode[eventPage](c.do(details, "").want(200)).Events[0].Details), `{"role":"billing","n":12345678901234567890}`)
}

func TestOverloadIsShedWhileHealthStillAnswers(t *testing.T) {
	t.Parallel()
	c := startIdle(t, "--max-requests=1")
	body, sender := io.Pipe()
	slow := make(chan answer)
	go func() { slow <- c.stream("POST "+events, body) }()
	_, _ = io.WriteString(sender, eventLines(0, 1))
	env.Eventually(t, "the slow request has the slot", func() bool {
		return strings.Contains(c.do("GET /metrics", "").body, "exhibit_http_requests_in_flight 1")
	})
	equal(t, "Retry-After", c.do("GET "+events, "").refused(503, "overloaded").header.Get("Retry-After"), "1")
	c.do("GET /readyz", "").want(200)
	_ = sender.Close()
	(<-slow).want(200)
	env.Eventually(t, "the slot is free", func() bool { return c.do("GET "+events, "").status == 200 })
}

func TestAPageOfLargeEventsEndsEarlyAndItsCursorSkipsNothing(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	c.do("PUT /v1/tenants/default", `{"allow_details":true}`).want(200)
	details := `"` + strings.Repeat("7", 900<<10) + `"`
	c.do("POST "+events, strings.ReplaceAll(eventLines(0, 9), "}\n", `,"details":`+details+"}\n")).want(200)
	var pages []string
	for cursor := ""; len(pages) < 9; {
		page := decode[eventPage](c.do("GET "+events+"?include_details=true&cursor="+cursor, "").want(200))
		ids := ""
		for _, e := range page.Events {
			ids += e.ID
			equal(t, "the details of "+e.ID+" are whole", string(e.Details) == details, true)
		}
		if pages, cursor = append(pages, ids), page.NextCursor; cursor == "" {
			break
		}
	}
	equal(t, "the pages", pages, []string{"e0e1e2e3", "e4e5e6e7", "e8"})
}

func TestQueriesAndRepeatedFiltersReachSearchCountsAndExports(t *testing.T) {
	t.Parallel()
	c := start(t)
	at := `{"time":"` + time.Now().AddDate(0, 0, -1).UTC().Format(time.RFC3339) + `","action":`
	c.do("POST "+events, at+`"a"}`+at+`"b"}`+at+`"b"}`+at+`"c"}`).want(200)
	counts := func(query string) string {
		return strings.TrimSpace(c.do("GET "+events+"/counts?by=action&"+query, "").want(200).body)
	}
	equal(t, "the counts", counts("action=a&action=b&range=yesterday"), `{"counts":[{"value":"b","count":2},{"value":"a","count":1}],"next_cursor":""}`)
	equal(t, "the counts", counts("action=a&action=b&q=-action:B*"), `{"counts":[{"value":"a","count":1}],"next_cursor":""}`)
	equal(t, "the suggestion", decode[wire.Notes](c.do("GET "+events+"?action=a,b", "").want(200)).SuggestedQuery, "action:a,b")
	equal(t, "the position", decode[wire.Problem](c.do("GET "+events+"?q=a+OR", "").refused(422, "invalid_query")).Position, 5)
	c.do("GET "+events+"?q=a&q=b", "").refused(422, "invalid_request", "given 2 times")
	c.do("GET "+events+"/counts", "").refused(422, "invalid_request", "count by one of")

	preview := func(fields string) answer {
		return c.do("POST "+exports+"/preview", `{"range":"yesterday",`+fields+`}`)
	}
	for fields, want := range map[string][2]int{
		`"filter":{"action":"b"}`: {2, 1}, `"filter":{"action":["b"]}`: {2, 1}, `"filter":{"action":["a","b"]}`: {3, 2},
		`"query":"action:c"`: {1, 2}, `"package_version":2`: {4, 2},
	} {
		got := decode[wire.Preview](preview(fields).want(200))
		equal(t, "the records and version of "+fields, [2]int{int(got.Records), got.PackageVersion}, want)
	}
	for _, list := range []string{`[]`, `["a",""]`, `[1]`} {
		preview(`"filter":{"action":`+list+`}`).refused(422, "invalid_request", "filter.action must be a string, or an array")
	}
}
