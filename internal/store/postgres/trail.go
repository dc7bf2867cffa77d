package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Trail records actions that change nothing else in the database.
type Trail struct{ *conn }

// ErrTrail marks an action that was not done because the trail could not
// record it.
var ErrTrail = errors.New("write the trail")

// Record puts entries on the trail, all or none.
func (s *Trail) Record(ctx context.Context, entries ...audit.Entry) error {
	return s.inTx(ctx, func(tx pgx.Tx) (err error) {
		for i := 0; err == nil && i < len(entries); i++ {
			err = s.record(ctx, tx, entries[i])
		}
		return err
	})
}

// RecordOnce records e unless the trail has an entry of its action and target. The caller keeps
// other processes from recording the same at the same time.
func (s *Trail) RecordOnce(ctx context.Context, e audit.Entry) error {
	q := audit.Query{Tenant: audit.TrailTenant, Range: audit.AllTime(), Filter: audit.Filter{Exact: audit.Exact{Action: e.Action, TargetID: e.Target}}}
	for _, err := range readRows(ctx, s.pool, trailTable, q, 1) {
		return wrap("read the trail", err)
	}
	return s.Record(ctx, e)
}

// record puts an entry on the trail in the transaction of the action itself.
func (s *conn) record(ctx context.Context, tx pgx.Tx, e audit.Entry) error {
	return s.recordAt(ctx, tx, e, 0)
}

// recordAt is record for something that happened at an earlier time, if that
// is not zero.
func (s *conn) recordAt(ctx context.Context, tx pgx.Tx, e audit.Entry, at audit.Micros) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrTrail, err)
		}
	}()
	received, err := now(ctx, tx)
	if err != nil {
		return err
	}
	if at == 0 {
		at = received
	}
	submission, err := e.Submission(at)
	if err != nil {
		return err
	}
	keyring, err := s.secrets.Keyring()
	if err != nil {
		return err
	}
	event, err := keyring.Event(audit.TrailTenant, submission)
	if err != nil {
		return err
	}
	_, err = s.insertEvents(ctx, tx, audit.TrailTenant, received, []*audit.Event{&event})
	return err
}

// RecordOutcomes writes a trail entry for each export that has ended, exactly once. Workers
// hold no secret with which to do so themselves.
func (s *Sealing) RecordOutcomes(ctx context.Context) error {
	type outcome struct {
		entry audit.Entry
		at    audit.Micros
	}
	scan := func(row pgx.Row) (outcome, error) {
		o := outcome{entry: audit.Entry{By: audit.System("worker"), Action: "export.build"}}
		var result *audit.Result
		var failure audit.Error
		err := row.Scan(&o.entry.Target, &o.entry.Tenant, &o.at, &result, &failure.Code, &failure.Message)
		if result == nil {
			o.entry.Failure = &failure
			return o, err
		}
		o.entry.Reason = fmt.Sprintf("%d records, sha256 %s", result.RecordCount, result.SHA256)
		o.entry.Details = map[string]string{"manifest_sha256": result.ManifestSHA256, "damaged": strconv.FormatBool(result.Damaged)}
		return o, err
	}
	return wrap("record export outcomes", s.inTx(ctx, func(tx pgx.Tx) error {
		outcomes, err := collect(ctx, tx, scan, `
			DELETE FROM export_outcomes
			WHERE id IN (SELECT id FROM export_outcomes ORDER BY id LIMIT 100 FOR UPDATE SKIP LOCKED)
			RETURNING export_id, tenant, ended_at, result, error_code, error_message`)
		for i := 0; err == nil && i < len(outcomes); i++ {
			err = s.recordAt(ctx, tx, outcomes[i].entry, outcomes[i].at)
		}
		return err
	}))
}
