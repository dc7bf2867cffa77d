package rollup

import (
	"context"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/stream/influx"
)

// pointKey identifies one InfluxDB point: the events of one action, status, minute and segment.
type pointKey struct {
	action, status string
	minute         audit.Micros
	segment        int64
}

type counts map[pointKey]int64

// count counts the events that the leaves name, and also returns how many the store lacks.
func count(ctx context.Context, view audit.Snapshot, tenant string, spans []ledger.Span, leaves [][]ledger.Leaf) (c counts, missing int, err error) {
	segmentOf := map[audit.Key]int64{}
	var keys []audit.Key
	for i, segment := range leaves {
		for _, leaf := range segment {
			segmentOf[leaf.Key], keys = spans[i].Segment, append(keys, leaf.Key)
		}
	}
	c = counts{}
	for e, err := range store.Pick(ctx, view, audit.Query{Tenant: tenant}, keys) {
		if err != nil {
			return nil, 0, err
		}
		if segment, ok := segmentOf[e.Key]; ok {
			delete(segmentOf, e.Key)
			c[pointKey{influx.EscapeName(e.Action), e.Status, audit.MicrosOf(e.Time.UTC().Truncate(time.Minute)), segment}]++
		}
	}
	return c, len(segmentOf), nil
}

func (c counts) points(tenant string) []influx.Point {
	points := make([]influx.Point, 0, len(c))
	for key, n := range c {
		points = append(points, influx.Point{
			Measurement: influx.ActivityMeasurement,
			Tags:        []influx.Tag{{Key: "action", Value: key.action}, {Key: "status", Value: key.status}, {Key: "tenant", Value: tenant}},
			Fields:      []influx.Field{{Key: "count", Value: n}},
			Time:        key.minute.UTC().Add(time.Duration(key.segment)),
		})
	}
	return points
}
