//go:build bench

package stream_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/stream"
	"exhibit/internal/stream/influx"
	"exhibit/internal/stream/influx/influxtest"
	"exhibit/internal/stream/kinesis"
	"exhibit/internal/test"
)

const (
	benchPoints = 1_000_000
	benchPods   = 100_000
	benchApps   = 100
)

// benchPoint is one of ten reports of a pod, a minute apart.
func benchPoint(i int) (app, pod string, n, second int) {
	return fmt.Sprint("app-", i%benchApps), fmt.Sprint("pod-", i%benchPods), 1 + i%97, i * 60 / benchPods
}

type benchFigures struct {
	Series, Points, Requests, Sum int64
	Took                          time.Duration
}

func measure(t *testing.T, server *influxtest.Server, write func()) benchFigures {
	began := time.Now()
	write()
	f := benchFigures{Took: time.Since(began).Round(time.Second), Points: server.Lines.Load(), Requests: server.Requests.Load()}
	f.Series, f.Sum = int64(server.Number("SHOW SERIES EXACT CARDINALITY")), int64(server.Number("SELECT sum(n) FROM m"))
	t.Logf("%+v", f)
	return f
}

func TestMergingWritesAHundredTimesLess(t *testing.T) {
	s := newSite(t)
	f := startFunction(t, s.withDatabase()...)
	merged := measure(t, s.influx, func() {
		b := stream.ShardRecords{Stream: "audit", Shard: "shardId-000000000000"}
		for i := range benchPoints {
			app, pod, n, second := benchPoint(i)
			data := point("m", fmt.Sprintf(`"app":%q,"pod":%q`, app, pod), fmt.Sprintf(`"n":%d`, n), second)
			if b.Records = append(b.Records, kinesis.Record{Sequence: fmt.Sprint(i), Arrived: start, Data: []byte(data)}); len(b.Records) == 10_000 {
				equal(t, "failures", f.invoke(b), "")
				b.Records = nil
			}
		}
	})

	server := influxtest.Start(t)
	client, err := influx.Open(server.Flags)
	test.Must(t, err)
	direct := measure(t, server, func() {
		const writers = 64
		var group errgroup.Group
		for first := range writers {
			group.Go(func() error {
				for i := first; i < benchPoints; i += writers {
					app, pod, n, second := benchPoint(i)
					if _, err := client.Write(t.Context(), []influx.Point{{
						Measurement: "m", Tags: []influx.Tag{{Key: "app", Value: app}, {Key: "pod", Value: pod}},
						Fields: []influx.Field{{Key: "n", Value: float64(n)}}, Time: start.Add(time.Duration(second) * time.Second),
					}}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		test.Must(t, group.Wait())
	})
	equal(t, "sum", merged.Sum, direct.Sum)
	if merged.Sum == 0 || direct.Series < 100*merged.Series || direct.Requests < 100*merged.Requests {
		t.Errorf("merged %+v is not a hundredth of direct %+v", merged, direct)
	}
}
