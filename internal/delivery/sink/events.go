package sink

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"exhibit/internal/audit"
	"exhibit/internal/importer/otlp"
	"exhibit/internal/wire"
)

// A request has up to MaxEvents, and no more than fit in maxBodyBytes. A larger event goes alone.
const (
	MaxEvents = 1000
	// maxBodyBytes is below the 1 MB that Splunk Cloud and nginx take by default.
	maxBodyBytes = 900_000
	// envelopeBytes is more than any protocol adds to an event, beside the copies of its fields.
	envelopeBytes = 200
)

// Receipt is what a receiver made of a request.
type Receipt struct {
	// Sent counts the events of the request, also if that failed.
	Sent int
	// Dropped counts those that the receiver does not want, now or later, and Said is its reason.
	Dropped int64
	Said    string
}

// Send posts the first of a sink's events, of which there is at least one, in one request.
func (c *Client) Send(ctx context.Context, r Receiver, sinkID string, events []wire.FeedEvent) (receipt Receipt, err error) {
	var texts [][]byte
	for size := 0; len(texts) < min(len(events), MaxEvents); {
		e := &events[len(texts)]
		text, err := json.Marshal(e)
		if err != nil {
			return receipt, fmt.Errorf("encode event %s: %w", e.UID, err)
		}
		if size += len(text) + len(e.Actor) + len(e.Action) + envelopeBytes; size > maxBodyBytes && len(texts) > 0 {
			break
		}
		texts = append(texts, text)
	}
	switch events = events[:len(texts)]; r.Kind {
	case audit.SinkSplunk:
		err = c.sendSplunk(ctx, r, sinkID, events, texts)
	case audit.SinkOTLP:
		receipt, err = c.sendOTLP(ctx, r, events, texts)
	default:
		body := fmt.Appendf(nil, `{"type":"events","events":[%s]}`, bytes.Join(texts, []byte(",")))
		id := sha256.Sum256(fmt.Appendf(nil, "%s %x", sinkID, sha256.Sum256(body)))
		err = c.Notify(ctx, r, fmt.Sprintf("%x", id[:16]), body)
	}
	receipt.Sent = len(events)
	return receipt, err
}

func (c *Client) sendSplunk(ctx context.Context, r Receiver, sinkID string, events []wire.FeedEvent, texts [][]byte) error {
	var body []byte
	for i, text := range texts {
		body = append(body, '{')
		if at := events[i].Time; at > 0 { // Splunk refuses an earlier one, and with it the rest of the request
			body = fmt.Appendf(body, `"time":%d.%06d,`, at/1e6, at%1e6)
		}
		body = append(append(append(body, `"source":"exhibit","sourcetype":"exhibit","event":`...), text...), "}\n"...)
	}
	// A token with indexer acknowledgement takes no request without a channel.
	a, err := c.post(ctx, r, body, http.Header{
		"Content-Type": {"application/json"}, "Authorization": {"Splunk " + strings.TrimPrefix(r.Secret, "Splunk ")}, "X-Splunk-Request-Channel": {sinkID},
	})
	if err != nil {
		return err
	}
	var result struct{ Code int }
	if json.Unmarshal(a.body, &result) == nil && result.Code != 0 {
		return &Failure{Status: http.StatusOK, message: fmt.Sprintf("the receiver answered with the error code %d", result.Code), Said: r.said(string(a.body))}
	}
	return nil
}

func (c *Client) sendOTLP(ctx context.Context, r Receiver, events []wire.FeedEvent, texts [][]byte) (Receipt, error) {
	records := make([]*logs.LogRecord, len(events))
	for i := range events {
		e := &events[i]
		records[i] = &logs.LogRecord{
			TimeUnixNano: nanoseconds(e.Time), ObservedTimeUnixNano: nanoseconds(e.ReceivedAt), EventName: e.Action,
			SeverityNumber: logs.SeverityNumber_SEVERITY_NUMBER_INFO, Body: textValue(string(texts[i])),
			Attributes: attributes("log.record.uid", e.UID, "user.name", e.Actor, "event.outcome", e.Status),
		}
	}
	// LogsData has the same encoding as the service's request, whose package would link gRPC.
	body, err := proto.Marshal(&logs.LogsData{ResourceLogs: []*logs.ResourceLogs{{
		Resource:  &resource.Resource{Attributes: attributes("service.name", "exhibit", "exhibit.tenant", events[0].Tenant)},
		ScopeLogs: []*logs.ScopeLogs{{LogRecords: records}},
	}}})
	if err != nil {
		return Receipt{}, fmt.Errorf("encode events: %w", err)
	}
	header := http.Header{"Content-Type": {"application/x-protobuf"}}
	if strings.Contains(r.Secret, " ") {
		header.Set("Authorization", r.Secret)
	} else if r.Secret != "" {
		header.Set("Authorization", "Bearer "+r.Secret)
	}
	a, err := c.post(ctx, r, body, header)
	if err != nil {
		return Receipt{}, err
	}
	dropped, why := otlp.Rejected(a.body, strings.HasPrefix(a.contentType, "application/json"))
	return Receipt{Dropped: min(max(dropped, 0), int64(len(events))), Said: r.said(why)}, nil
}

// nanoseconds returns 0, which means unknown, for a time that OTLP cannot hold.
func nanoseconds(m audit.Micros) uint64 {
	if m < 0 || m > math.MaxInt64/1000 {
		return 0
	}
	return uint64(m) * 1000
}

func textValue(s string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: s}}
}

// attributes takes names and values in turn, and leaves out the empty ones.
func attributes(pairs ...string) (list []*common.KeyValue) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list = append(list, &common.KeyValue{Key: pairs[i], Value: textValue(pairs[i+1])})
		}
	}
	return list
}
