package stream

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"exhibit/internal/stream/kinesis"
)

// maxResponseTime is the most of an invocation's time that is reserved for sending the response.
const maxResponseTime = 2 * time.Second

// Handler is the Lambda function. Its event source mapping must have ReportBatchItemFailures, or
// Lambda treats every response as a success.
type Handler struct{ Core *Core }

// Handle processes an invocation's records, and names for each shard the first that must be delivered
// again. It stops early enough to respond before the deadline.
func (h Handler) Handle(ctx context.Context, event events.KinesisEvent) (events.KinesisEventResponse, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/5, maxResponseTime)))
		defer cancel()
	}
	response := events.KinesisEventResponse{BatchItemFailures: []events.KinesisBatchItemFailure{}}
	shards, err := groupByShard(event)
	if err != nil {
		return response, err
	}
	var total Result
	for _, b := range shards {
		size := h.Core.flags.FlushSize
		if h.Core.store == nil {
			// Without a database nothing records where a chunk ended, so a retry could merge points of two chunks
			// and count some twice.
			size = len(b.Records)
		}
		for records := range slices.Chunk(b.Records, size) {
			result, err := h.Core.Process(ctx, ShardRecords{Stream: b.Stream, Shard: b.Shard, Records: records})
			if total.Add(result); err != nil {
				h.Core.log.Warn("records are left for Lambda to deliver again", "shard", b.Shard, "error", err)
				response.BatchItemFailures = append(response.BatchItemFailures,
					events.KinesisBatchItemFailure{ItemIdentifier: records[result.Done].Sequence})
				break
			}
		}
	}
	h.report(total, len(event.Records)-total.Done)
	return response, nil
}

// groupByShard groups the records by shard. Lambda itself sends one shard at a time.
func groupByShard(event events.KinesisEvent) ([]ShardRecords, error) {
	if event.Records == nil {
		return nil, errors.New("the event has no Records; this function takes Kinesis events")
	}
	var shards []ShardRecords
	for _, r := range event.Records {
		if r.Kinesis.SequenceNumber == "" {
			return nil, errors.New("a record has no kinesis.sequenceNumber; this function takes Kinesis events")
		}
		_, stream, _ := strings.Cut(r.EventSourceArn, ":stream/")
		stream, _, _ = strings.Cut(stream, "/") // a consumer's name may follow
		shard, _, _ := strings.Cut(r.EventID, ":")
		i := slices.IndexFunc(shards, func(b ShardRecords) bool { return b.Stream == stream && b.Shard == shard })
		if i < 0 {
			i, shards = len(shards), append(shards, ShardRecords{Stream: stream, Shard: shard})
		}
		shards[i].Records = append(shards[i].Records,
			kinesis.Record{Sequence: r.Kinesis.SequenceNumber, Arrived: r.Kinesis.ApproximateArrivalTimestamp.Time, Data: r.Kinesis.Data})
	}
	return shards, nil
}

// The parts of CloudWatch's embedded metric format.
type (
	embeddedMetrics struct {
		Timestamp         int64
		CloudWatchMetrics []metricDirective
	}
	metricDirective struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []metricName
	}
	metricName struct{ Name string }
)

// report logs a line that CloudWatch turns into metrics, since Prometheus cannot scrape a function.
func (h Handler) report(r Result, unfinished int) {
	h.Core.log.Info("batch", "Events", r.Events, "Points", r.Points, "Duplicates", r.Duplicates, "Rejected", r.Rejected, "Unfinished", unfinished,
		"_aws", embeddedMetrics{time.Now().UnixMilli(), []metricDirective{{
			Namespace: "Exhibit/Stream", Dimensions: [][]string{{}},
			Metrics: []metricName{{"Events"}, {"Points"}, {"Duplicates"}, {"Rejected"}, {"Unfinished"}},
		}}})
}
