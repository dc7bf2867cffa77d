// Package influx writes points to InfluxDB, and distinguishes points that it will
// never accept from a write that may succeed later.
package influx

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	influxdb "github.com/influxdata/influxdb-client-go/v2"
	"github.com/influxdata/influxdb-client-go/v2/api"
	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"
	"github.com/influxdata/influxdb-client-go/v2/api/write"
)

// maxLines is the size of request that InfluxDB recommends.
const maxLines = 5000

// Flags names a bucket.
type Flags struct {
	InfluxURL    string `group:"InfluxDB" placeholder:"URL" help:"http://host:8086. Default: nothing is written to InfluxDB."`
	InfluxToken  string `group:"InfluxDB" placeholder:"TOKEN" help:"A token that may write to the bucket; for InfluxDB 1.8, user:password."`
	InfluxOrg    string `group:"InfluxDB" placeholder:"NAME" help:"The organisation; InfluxDB 1.8 has none."`
	InfluxBucket string `group:"InfluxDB" placeholder:"NAME" help:"The bucket, which must exist; for InfluxDB 1.8, database or database/policy."`
}

// Client writes to one bucket. It is safe for concurrent use.
type Client struct {
	writer      api.WriteAPIBlocking
	destination string
}

// Open returns a client, or nil if the flags name no server. It sends nothing,
// so a process can start while InfluxDB is down.
func Open(f Flags) (*Client, error) {
	if f.InfluxURL == "" {
		if f.InfluxBucket != "" {
			return nil, errors.New("--influx-bucket needs --influx-url")
		}
		return nil, nil
	}
	u, err := url.Parse(f.InfluxURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("--influx-url must have the form http://host:8086; credentials go in --influx-token")
	}
	if f.InfluxBucket == "" {
		return nil, errors.New("--influx-url needs --influx-bucket")
	}
	server := strings.TrimRight(f.InfluxURL, "/")
	// Contexts bound each write, in place of the library's 20 seconds.
	options := influxdb.DefaultOptions().SetHTTPRequestTimeout(0).SetApplicationName("exhibit")
	return &Client{
		writer:      influxdb.NewClientWithOptions(server, f.InfluxToken, options).WriteAPIBlocking(f.InfluxOrg, f.InfluxBucket),
		destination: fmt.Sprintf("%s %q %q", server, f.InfluxOrg, f.InfluxBucket),
	}, nil
}

// Destination identifies the server and bucket. It holds no secret.
func (c *Client) Destination() string { return c.destination }

// Write returns nil once InfluxDB has accepted or refused for good each of the
// points. refused has its reasons, by index. After an error any of the points
// may have been written, and writing them again changes nothing.
func (c *Client) Write(ctx context.Context, points []Point) (refused map[int]string, err error) {
	w := writeCall{Client: c, points: points, refused: map[int]string{}, conflicts: map[string]string{}}
	indexes := make([]int, 0, len(points))
	for i, p := range points {
		if InTimeRange(p.Time) {
			indexes = append(indexes, i)
		} else {
			w.refused[i] = "InfluxDB has no timestamp for that year"
		}
	}
	for request := range slices.Chunk(indexes, maxLines) {
		if err := w.send(ctx, request); err != nil {
			return nil, fmt.Errorf("write to InfluxDB: %w", err)
		}
	}
	return w.refused, nil
}

// writeCall is the state of one call of Write.
type writeCall struct {
	*Client
	points  []Point
	refused map[int]string
	// conflicts has the reason for each conflictKey that has been refused, so
	// that a flood of bad points does not cost a request each.
	conflicts map[string]string
}

// send halves a refused request until it has found the refused points, since
// InfluxDB names only the first.
func (w writeCall) send(ctx context.Context, candidates []int) error {
	var indexes []int
	var lines []*write.Point
	for _, i := range candidates {
		if len(w.conflicts) > 0 {
			if reason, ok := w.conflicts[w.points[i].conflictKey()]; ok {
				w.refused[i] = reason
				continue
			}
		}
		indexes, lines = append(indexes, i), append(lines, w.points[i].encode())
	}
	if len(lines) == 0 {
		return nil
	}
	err := w.writer.WritePoint(ctx, lines...)
	reason, refused := refusal(err)
	if !refused {
		return err
	}
	if len(indexes) == 1 {
		w.refused[indexes[0]] = reason
		if strings.Contains(reason, "type conflict") {
			w.conflicts[w.points[indexes[0]].conflictKey()] = reason
		}
		return nil
	}
	if err := w.send(ctx, indexes[:len(indexes)/2]); err != nil {
		return err
	}
	return w.send(ctx, indexes[len(indexes)/2:])
}

// refusal reports whether the points themselves caused err. A wrong token, organisation or
// bucket does not count: those points can be written once the setting is fixed.
func refusal(err error) (reason string, refused bool) {
	e, ok := errors.AsType[*influxhttp.Error](err)
	if !ok {
		return "", false
	}
	switch e.StatusCode {
	case http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return e.Error(), true
	case http.StatusBadRequest:
		return e.Error(), slices.ContainsFunc([]string{"partial write", "type conflict", "unable to parse", "failed to parse", "parsing failed"},
			func(phrase string) bool { return strings.Contains(e.Error(), phrase) })
	}
	return "", false
}
