package rollup

import (
	"context"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/stream/influx"
)

// maxScans bounds the queries for one step.
const maxScans = 64

// cell is one point: a series, and a segment's timestamp in one minute.
type cell struct {
	action, status string
	minute         audit.Micros
	segment        int64
}

type counts map[cell]int64

// count reads the events of the leaves, and says how many it did not find.
func count(ctx context.Context, view audit.Snapshot, tenant string, spans []ledger.Span, leaves [][]ledger.Leaf) (c counts, missing int, err error) {
	segmentOf := map[audit.Key]int64{}
	var times []audit.Micros
	for i, segment := range leaves {
		for _, leaf := range segment {
			segmentOf[leaf.Key], times = spans[i].Segment, append(times, leaf.Time)
		}
	}
	c = counts{}
	for _, r := range cover(times) {
		for e, err := range view.Scan(ctx, audit.Query{Tenant: tenant, Range: r}) {
			if err != nil {
				return nil, 0, err
			}
			if segment, ok := segmentOf[e.Key]; ok {
				delete(segmentOf, e.Key)
				c[cell{influx.EscapeName(e.Action), e.Status, audit.MicrosOf(e.Time.UTC().Truncate(time.Minute)), segment}]++
			}
		}
	}
	return c, len(segmentOf), ctx.Err()
}

// cover returns a few ranges that hold the times and leave out the widest gaps
// between them, so that two late events do not have their whole day read.
func cover(times []audit.Micros) (ranges []audit.Range) {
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
	for cell, n := range c {
		points = append(points, influx.Point{
			Measurement: influx.ActivityMeasurement,
			Tags:        []influx.Tag{{Key: "action", Value: cell.action}, {Key: "status", Value: cell.status}, {Key: "tenant", Value: tenant}},
			Fields:      []influx.Field{{Key: "count", Value: n}},
			Time:        cell.minute.UTC().Add(time.Duration(cell.segment)),
		})
	}
	return points
}
