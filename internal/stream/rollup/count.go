package rollup

import (
	"context"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/stream/influx"
)

// maxScans limits the event store queries of one step.
const maxScans = 64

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
	var times []audit.Micros
	for i, segment := range leaves {
		for _, leaf := range segment {
			segmentOf[leaf.Key], times = spans[i].Segment, append(times, leaf.Time)
		}
	}
	c = counts{}
	for _, r := range coveringRanges(times) {
		for e, err := range view.Scan(ctx, audit.Query{Tenant: tenant, Range: r}) {
			if err != nil {
				return nil, 0, err
			}
			if segment, ok := segmentOf[e.Key]; ok {
				delete(segmentOf, e.Key)
				c[pointKey{influx.EscapeName(e.Action), e.Status, audit.MicrosOf(e.Time.UTC().Truncate(time.Minute)), segment}]++
			}
		}
	}
	return c, len(segmentOf), ctx.Err()
}

// coveringRanges returns at most maxScans ranges that contain all the times. It skips the widest gaps,
// so that two late events do not cause a read of their whole day.
func coveringRanges(times []audit.Micros) (ranges []audit.Range) {
	slices.Sort(times)
	for gap := audit.Micros(time.Second / time.Microsecond); ; gap *= 2 {
		ranges = ranges[:0]
		for _, t := range times {
			if last := len(ranges) - 1; last >= 0 && t-ranges[last].To < gap {
				ranges[last].To = t + 1
			} else {
				ranges = append(ranges, audit.Range{From: t, To: t + 1})
			}
		}
		if len(ranges) <= maxScans {
			return ranges
		}
	}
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
