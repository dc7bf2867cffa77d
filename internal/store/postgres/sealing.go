package postgres

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Sealing is the sealer's access to the ledgers. Nothing else extends them.
type Sealing struct{ *conn }

// LastDays reads a tenant's head with no more than its last n days.
func (s *Sealing) LastDays(ctx context.Context, tenant string, n int) (Ledger, error) {
	return readLedger(ctx, s.rounds, tenant, n)
}

// Frontiers returns those that are stored for the days or, if onlyCold is true, for those of them that have cold segments.
func (s *Sealing) Frontiers(ctx context.Context, tenant string, days []audit.Day, onlyCold bool) (map[audit.Day]ledger.Frontier, error) {
	frontiers := map[audit.Day]ledger.Frontier{}
	rows, err := s.rounds.Query(ctx, `
		SELECT day, frontier FROM ledger_days l WHERE tenant = $1 AND day = ANY ($2)
			AND (NOT $3 OR (SELECT cold_segments > 0 FROM tenant_days d WHERE d.tenant = $1 AND d.day = l.day))`, tenant, days, onlyCold)
	if err == nil {
		var day audit.Day
		var frontier []byte
		_, err = pgx.ForEachRow(rows, []any{&day, &frontier}, func() error { frontiers[day] = frontier; return nil })
	}
	return frontiers, wrap("read frontiers", err)
}

// ClosedDays returns the days that retention has closed and that await their
// tombstones. Every batch that such a day will ever have is committed: a day is
// left out while an External store has announced a write to it, in intents.
func (s *Sealing) ClosedDays(ctx context.Context, tenant string) ([]audit.Day, error) {
	days, err := collect(ctx, s.rounds, scanOne[audit.Day], `
		SELECT day FROM tenant_days d WHERE tenant = $1 AND state = 'closed'
			AND NOT EXISTS (SELECT FROM intents i WHERE i.tenant = $1 AND d.day = ANY (i.days) AND NOT i.refused)
		ORDER BY day`, tenant)
	return days, wrap("list closed days", err)
}

// ExportWaitsFor reports whether an export of the tenant that touches one of the days is waiting for a head.
func (s *Sealing) ExportWaitsFor(ctx context.Context, tenant string, days []audit.Day) (bool, error) {
	waits, err := scanOne[bool](s.rounds.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM exports JOIN heads USING (tenant), unnest($2::date[]) day
			WHERE tenant = $1 AND status IN ('queued', 'processing') AND seal_request > answered
				AND range_from < (day + 1)::timestamp AT TIME ZONE 'UTC' AND range_to > day::timestamp AT TIME ZONE 'UTC')`, tenant, days))
	return waits, wrap("look for waiting exports", err)
}

// Seal is what one round of the sealer adds to a ledger.
type Seal struct {
	// Replaces is the Ledger.Sequence that the round started from.
	Replaces int64
	Head     ledger.Head
	Frontier ledger.Frontier
	// Answers is zero if the round left batches behind.
	Answers SealRequest
	// Days holds the records that changed.
	Days       []NewDay
	Segments   []NewSegment
	Sealed     []int64 // ids of batches
	Refused    []Batch
	Tombstoned []audit.Day
}

// NewDay is a day's record with the frontier of its segments. A tombstone needs none.
type NewDay struct {
	ledger.Day
	Frontier ledger.Frontier
}

// NewSegment is a segment with its place and its leaves.
type NewSegment struct {
	ledger.Segment
	Day    audit.Day
	Index  int64
	Leaves []ledger.Leaf
}

// ErrOvertaken means that another sealer has extended the ledger first.
var ErrOvertaken = errors.New("another sealer was first")

// beginImpatiently starts a transaction that neither waits long for a lock, nor keeps its own once its process freezes.
const beginImpatiently = `BEGIN; SET LOCAL lock_timeout = '15s'; SET LOCAL idle_in_transaction_session_timeout = '10s'`

// CommitSeal stores a round by compare-and-swap on the head, which is then not
// anchored. It returns ErrOvertaken if the head has moved.
func (s *Sealing) CommitSeal(ctx context.Context, seal Seal) error {
	tenant := seal.Head.Tenant
	var rest pgx.Batch
	for _, g := range seal.Segments {
		// A row planted at the next index must not stop the sealer.
		rest.Queue(`DELETE FROM segments WHERE tenant = $1 AND day = $2 AND index = $3`, tenant, g.Day, g.Index)
		rest.Queue(`
			INSERT INTO segments (tenant, day, index, sealed_at, count, first, last, first_received, last_received, root, leaves)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
			tenant, g.Day, g.Index, g.SealedAt, g.Count, g.First, g.Last, g.FirstReceived, g.LastReceived,
			g.Root[:], ledger.EncodeLeaves(g.Leaves))
		queueFeed(&rest, &seal.Head, g)
	}
	for _, d := range seal.Days {
		rest.Queue(`
			INSERT INTO ledger_days (tenant, day, segments, count, last_received, purged_at, root, frontier) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (tenant, day) DO UPDATE SET segments = $3, count = $4, last_received = $5, purged_at = $6, root = $7, frontier = $8`,
			tenant, d.Day.Day, d.Segments, d.Count, d.LastReceived, orNull(d.PurgedAt), d.Root[:], []byte(d.Frontier))
	}
	for _, b := range seal.Refused {
		rest.Queue(`UPDATE batches SET refused = $2 WHERE id = $1`, b.ID, b.Refused)
	}
	rest.Queue(`DELETE FROM batches WHERE id = ANY ($1)`, seal.Sealed)
	if len(seal.Tombstoned) > 0 {
		rest.Queue(`UPDATE tenant_days SET state = 'tombstoned', tombstoned_in = $3 WHERE tenant = $1 AND day = ANY ($2) AND state = 'closed'`,
			tenant, seal.Tombstoned, seal.Head.Sequence)
	}

	return wrap("commit a seal", retryTx(ctx, s.rounds, pgx.TxOptions{BeginQuery: beginImpatiently}, func(tx pgx.Tx) error {
		swapped, err := tx.Exec(ctx, `
			UPDATE heads SET sequence = $3, head = $4, frontier = $6, anchored = false, answered = greatest($5, answered), halted = '', rollback = NULL, retired = false,
				taken_at = clock_timestamp(), unanchored_since = CASE WHEN anchored OR sequence = 0 THEN now() ELSE unanchored_since END,
				unkept_since = CASE WHEN sequence = kept_sequence THEN now() ELSE unkept_since END
			WHERE tenant = $1 AND sequence = $2`, tenant, seal.Replaces, seal.Head.Sequence, seal.Head, seal.Answers, []byte(seal.Frontier))
		if err != nil {
			return err
		}
		if swapped.RowsAffected() == 0 {
			return ErrOvertaken
		}
		if err := tx.SendBatch(ctx, &rest).Close(); err != nil || len(seal.Tombstoned) == 0 {
			return err
		}
		// Maintenance has recorded the days that it closed, but anyone who can write here can close one.
		return s.record(ctx, tx, audit.Entry{
			By: audit.System("sealer"), Action: "ledger.tombstone", Target: tenant, Tenant: tenant,
			Reason: fmt.Sprintf("head %d purges %d days: %s", seal.Head.Sequence, len(seal.Tombstoned), seal.Tombstoned),
		})
	}))
}

// MarkAnchored lets exports use the heads and those before them, and hands back the tenants of those that are still
// the newest. It waits for no tenant: one whose row is locked stays unmarked, and gets another round.
func (s *Sealing) MarkAnchored(ctx context.Context, heads []*ledger.Head) error {
	var tenants, signatures []string
	var sequences []int64
	for _, h := range heads {
		tenants, sequences = append(tenants, h.Tenant), append(sequences, h.Sequence)
		signatures = append(signatures, base64.StdEncoding.EncodeToString(h.Signature))
	}
	// After a rollback, another head may have the same sequence.
	_, err := s.pool.Exec(ctx, `
		WITH marked AS (
			SELECT tenant, number, number = sequence AS newest
			FROM unnest($1::text[], $2::bigint[], $3::text[]) given (tenant, number, signature) JOIN heads h USING (tenant)
			WHERE NOT anchored AND (number = sequence AND head ->> 'signature' = signature OR number < sequence AND number > anchored_sequence)
			FOR UPDATE OF h SKIP LOCKED)
		UPDATE heads SET anchored = newest, anchored_sequence = number, unanchored_since = now(), taken_at = CASE WHEN NOT newest THEN taken_at END
		FROM marked WHERE marked.tenant = heads.tenant`, tenants, sequences, signatures)
	return wrap("mark heads as anchored", err)
}

// SetHalted records why the ledger cannot be extended, or with an empty reason that it can. A change goes
// on the trail. It does nothing if a head or an operator's consent has come since l was read.
func (s *Sealing) SetHalted(ctx context.Context, tenant string, l Ledger, reason string) error {
	entry := audit.Entry{By: audit.System("sealer"), Action: "ledger.resume", Target: tenant, Tenant: tenant}
	if reason != "" {
		entry.Action, entry.Failure = "ledger.halt", &audit.Error{Code: audit.CodeLedgerHalted, Message: reason}
	}
	return wrap("record a halt", retryTx(ctx, s.rounds, pgx.TxOptions{BeginQuery: beginImpatiently}, func(tx pgx.Tx) error {
		changed, err := tx.Exec(ctx, `
			UPDATE heads SET halted = $3 WHERE tenant = $1 AND sequence = $2 AND halted <> $3 AND rollback IS NOT DISTINCT FROM $4`,
			tenant, l.Sequence, reason, l.storedRollback)
		if err != nil || changed.RowsAffected() == 0 {
			return err
		}
		return s.record(ctx, tx, entry)
	}))
}

// hourlyIsDue is the condition that a row of heads has moved on since its last hourly anchor, an hour or more ago.
var hourlyIsDue = `NOT retired AND halted = '' AND sequence > kept_sequence AND (kept_at IS NULL OR ` + elapsed("kept_at", "interval '1 hour'") + `)`

// DueHourly returns the tenants whose hourly anchor is due. The order is random, so that several sealers share them.
func (s *Sealing) DueHourly(ctx context.Context) ([]string, error) {
	tenants, err := collect(ctx, s.pool, scanOne[string], `SELECT tenant FROM heads WHERE `+hourlyIsDue+` ORDER BY random()`)
	return tenants, wrap("list heads to keep", err)
}

// HeadDueHourly returns the tenant's head if its hourly anchor is still due, and otherwise nil.
func (s *Sealing) HeadDueHourly(ctx context.Context, tenant string) (*ledger.Head, error) {
	stored, err := collect(ctx, s.pool, scanOne[[]byte], `SELECT head FROM heads WHERE tenant = $1 AND `+hourlyIsDue, tenant)
	if err != nil || len(stored) == 0 {
		return nil, wrap("read a head to keep", err)
	}
	var head ledger.Head
	_ = json.Unmarshal(stored[0], &head) // damage fails the signature check
	return &head, nil
}

// MarkHourly notes that the head is among the hourly anchors.
func (s *Sealing) MarkHourly(ctx context.Context, head ledger.Head) error {
	_, err := s.rounds.Exec(ctx, `
		UPDATE heads SET kept_sequence = $2, kept_at = clock_timestamp() WHERE tenant = $1 AND kept_sequence < $2`,
		head.Tenant, head.Sequence)
	return wrap("mark a head as kept", err)
}
