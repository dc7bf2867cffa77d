package delivery

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

var (
	// passing has the codes of a failed export that is worth retrying.
	passing = []string{audit.CodeAttemptsExhausted, audit.CodeUndeliverable, audit.CodeLedgerHalted}
	// hopeless has the codes of a refused request that would hold up all later periods.
	hopeless = []string{"range_purged", audit.CodeTooManyRecords, "invalid_range"}
)

// scheduler is one turn of a schedule. A schedule has one export under way at most, since each package covers the one before.
type scheduler struct {
	*Delivery
	turn turn
	*service.OpenSchedule
}

func (d *Delivery) scheduleTurn(ctx context.Context, t turn) (wait time.Duration, err error) {
	s := &scheduler{Delivery: d, turn: t}
	if s.OpenSchedule, err = d.Service.OpenSchedule(ctx, t.Turn); err != nil {
		return 0, err
	}
	if s.ExportID != "" {
		wait, err = s.finish(ctx)
	}
	if err == nil && s.ExportID == "" {
		wait, err = s.request(ctx)
	}
	// A quota is no failure: it only paces a schedule that is catching up.
	if refusal, ok := errors.AsType[*audit.Error](err); ok && refusal.Kind == audit.Throttled {
		return refusal.RetryAfter, nil
	}
	return wait, err
}

// request requests the period's export if it is due, and otherwise returns how long that is off.
func (s *scheduler) request(ctx context.Context) (time.Duration, error) {
	now, err := s.Service.DB.Schedules.Now(ctx)
	if err != nil {
		return 0, err
	}
	// Both clocks must say so: a package of a period that has not ended would lack events for good.
	if wait := s.DueAt.UTC().Sub(min(now, audit.MicrosOf(time.Now())).UTC()); wait > 0 {
		return min(wait, time.Hour), nil
	}
	r := s.Request.ExportOf(s.Period)
	if !s.Alone {
		r.Since = s.Covers
	}
	// After a crash here, or in a second process, the same key gives the same export.
	x, err := s.Service.RequestExport(ctx, s.By, s.Tenant, r, fmt.Sprintf("%s %d", s.Period.First, s.Repeats))
	if slices.Contains(hopeless, audit.CodeOf(err)) {
		return 0, s.passOver(ctx, audit.CodeOf(err), err.Error())
	}
	if err != nil {
		return 0, err
	}
	s.ExportID = x.ID
	return 0, s.save(ctx, postgres.Tally{})
}

// finish deals with the export that is under way, and clears ExportID if that is the end of it.
func (s *scheduler) finish(ctx context.Context) (time.Duration, error) {
	x, err := s.Service.Export(ctx, s.By, s.Tenant, s.ExportID)
	switch {
	case audit.CodeOf(err) == "not_found", err == nil && x.Status == audit.ExportExpired && s.Request.DeliverTo != "":
		s.ExportID, s.Repeats = "", s.Repeats+1
		return 0, s.save(ctx, postgres.Tally{})
	case err != nil || x.Status.Active():
		return 0, err
	case x.Status == audit.ExportCancelled:
		return 0, s.passOver(ctx, "cancelled", "export "+x.ID+" was cancelled")
	case x.Status == audit.ExportFailed:
		return s.retry(ctx, x)
	}
	if s.Request.DeliverTo != "" {
		if err := s.deliver(ctx, x); err != nil {
			return 0, err
		}
	}
	if s.Covers, err = s.Service.DB.Exports.Covers(ctx, s.Tenant, x.ID); err != nil {
		return 0, err
	}
	s.LastExportID = x.ID
	return 0, s.nextPeriod(ctx, postgres.Tally{Delivered: 1})
}

// retry queues a failed export again, after a pause that grows with its failures, unless it would fail the same way.
func (s *scheduler) retry(ctx context.Context, x wire.Export) (time.Duration, error) {
	why := fmt.Sprintf("export %s failed: %s", x.ID, x.ErrorMessage)
	if x.ErrorCode == audit.CodeLedgerMismatch && x.Since != nil {
		// The damage may lie in the days of the package before, and would then fail every later period too.
		s.ExportID, s.Repeats, s.Alone = "", s.Repeats+1, true
		return 0, s.save(ctx, postgres.Tally{Why: audit.Errorf(audit.Conflict, x.ErrorCode, "%s is requested again, without covering the package before: %s", s.Period, why)})
	}
	if !slices.Contains(passing, x.ErrorCode) {
		return 0, s.passOver(ctx, x.ErrorCode, why)
	}
	if s.turn.Failures == 0 {
		return min(time.Duration(len(x.History))*240*s.Pause, time.Hour), audit.Errorf(audit.Unavailable, x.ErrorCode, "%s", why)
	}
	_, err := s.Service.RetryExport(ctx, s.By, s.Tenant, x.ID)
	if slices.Contains(hopeless, audit.CodeOf(err)) {
		err = s.passOver(ctx, audit.CodeOf(err), err.Error())
	}
	return 0, err
}

func (s *scheduler) passOver(ctx context.Context, code, why string) error {
	return s.nextPeriod(ctx, postgres.Tally{Missed: 1, Why: audit.Errorf(audit.Conflict, code, "%s has no package: %s", s.Period, why)})
}

func (s *scheduler) nextPeriod(ctx context.Context, tally postgres.Tally) error {
	s.ExportID, s.Repeats, s.Alone = "", 0, false
	if err := s.SetPeriod(s.Period.Last + 1); err != nil {
		return err
	}
	return s.save(ctx, tally)
}

func (s *scheduler) save(ctx context.Context, tally postgres.Tally) error {
	if err := s.Service.DB.Schedules.Advance(ctx, s.turn.Turn, s.Schedule, tally); err != nil {
		return err
	}
	s.packages.WithLabelValues("delivered").Add(float64(tally.Delivered))
	s.packages.WithLabelValues("missed").Add(float64(tally.Missed))
	return nil
}

// deliver downloads a package, which puts that on the trail, into the schedule's place. That must still be allowed.
func (s *scheduler) deliver(ctx context.Context, x wire.Export) error {
	place, err := s.Service.Places.Find(s.Tenant, s.Request.DeliverTo)
	if err != nil {
		return err
	}
	by := s.By
	by.Name += ", to " + place.String()
	var download service.Download
	var refused error
	err = place.Deliver(ctx, x.FileNameFor(s.Period), func() (io.Reader, int64, error) {
		download, refused = s.Service.Download(ctx, by, s.Tenant, x.ID, 0)
		return &checked{body: download.Body, left: x.Size, sum: sha256.New(), want: x.SHA256, alive: s.turn.alive}, x.Size, refused
	})
	if download.Body != nil {
		download.Body.Close()
	}
	switch {
	case refused != nil:
		return refused
	case err != nil:
		return audit.Errorf(audit.Unavailable, "delivery_failed", "the package of %s is not delivered: %s", s.Period, err)
	}
	return s.Service.ConfirmDownload(ctx, by, s.Tenant, x.ID, download.ID, x.SHA256)
}

// checked holds back a package's last bytes unless it has the right hash, so that no changed one is stored.
type checked struct {
	body  io.Reader
	left  int64
	sum   hash.Hash
	want  string
	alive func()
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	c.alive()
	c.sum.Write(p[:n])
	if c.left -= int64(n); c.left == 0 && hex.EncodeToString(c.sum.Sum(nil)) != c.want {
		return 0, errors.New("the package in the archive is not the one that was made")
	}
	return n, err
}
