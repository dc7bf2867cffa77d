package console_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/sample"
	"exhibit/internal/test"
)

// BenchmarkEventsPage times the events page over a million events in 90 days.
// page-ms is the median until the page has arrived, and chart-ms until its
// histogram has too, where that comes by a second request.
func BenchmarkEventsPage(b *testing.B) {
	s := start(b)
	var batch []audit.Submission
	var one audit.Submission
	for e := range sample.Events(1, 1_000_000, lastDays(89)) {
		if batch = append(batch, e); len(batch) == audit.MaxRequestEvents {
			s.send(batch...)
			one, batch = e, nil
		}
	}
	_, err := s.Service.LedgerHead(b.Context(), s.Operator, audit.DefaultTenant)
	test.Must(b, err)
	s.SQL("VACUUM ANALYZE") // as autovacuum would have by now
	v := s.visit(s.Token)

	for _, c := range [][2]string{
		{"utc", ""}, {"berlin", "&tz=Europe/Berlin"}, {"kathmandu", "&tz=Asia/Kathmandu"},
		{"actor", "&tz=Europe/Berlin&actor=" + one.Actor}, {"common_action", "&tz=Europe/Berlin&action=document.view"},
		{"failures", "&tz=Europe/Berlin&status=failure"}, {"request_id", "&tz=Europe/Berlin&request_id=" + one.RequestID},
		{"source_ip", "&tz=Europe/Berlin&source_ip=" + one.SourceIP}, {"no_match", "&tz=Europe/Berlin&action=none"},
	} {
		b.Run(c[0], func(b *testing.B) {
			v.t = b
			var pages, charts []time.Duration
			for b.Loop() {
				began := time.Now()
				page := v.get("/t/default/events?range=90d" + c[1]).is(http.StatusOK)
				pages = append(pages, time.Since(began))
				if chart := v.chart(page); c[0] == "berlin" {
					chart.is(http.StatusOK, "1,000,000 events")
				}
				charts = append(charts, time.Since(began))
			}
			for unit, times := range map[string][]time.Duration{"page-ms": pages, "chart-ms": charts} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, unit)
			}
		})
	}
}
