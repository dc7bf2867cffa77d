package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/retry"
)

// Ledgers reads the tenants' ledgers, and passes requests on to the sealer.
type Ledgers struct{ *conn }

// Ledger is a tenant's ledger as the database has it. Anyone who can write to
// the database can change it, so trust none of it until State is checked.
type Ledger struct {
	// State is zero until the first head.
	ledger.State
	// Frontier covers all but the last few days.
	Frontier ledger.Frontier
	// Sequence is what the next head must replace.
	Sequence int64
	// Anchored reports whether the head is in the archive.
	Anchored bool
	// Requested is the latest request that a caller waits on, and Answered the latest that the
	// head answers.
	Requested, Answered SealRequest
	// Halted is why the sealer signs nothing for the tenant, if so.
	Halted   string
	Rollback *ledger.Rollback
	// storedRollback is Rollback as it was read, even if it does not parse.
	storedRollback []byte
}

// SealRequest numbers a request for a seal. A head answers it if it covers every batch that
// committed before the request. The numbers only rise, whatever the clock does.
type SealRequest int64

// requested is Ledger.Requested for the row h of heads. An active export counts as waiting.
const requested = `greatest(h.requested, (
	SELECT max(seal_request) FROM exports e WHERE e.tenant = h.tenant AND e.status IN ('queued', 'processing')))`

// Get reads a tenant's head and days as of one instant.
func (s *Ledgers) Get(ctx context.Context, tenant string) (Ledger, error) {
	return readLedger(ctx, s.pool, tenant, math.MaxInt32)
}

// readLedger reads the head, and of the days no more than the last few.
func readLedger(ctx context.Context, pool *pgxpool.Pool, tenant string, lastDays int) (l Ledger, err error) {
	err = retryTx(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		var head []byte
		err := tx.QueryRow(ctx, `
			SELECT sequence, head, frontier, anchored, answered, `+requested+`, halted, rollback FROM heads h WHERE tenant = $1`, tenant).
			Scan(&l.Sequence, &head, &l.Frontier, &l.Anchored, &l.Answered, &l.Requested, &l.Halted, &l.storedRollback)
		if errors.Is(err, pgx.ErrNoRows) {
			return audit.NoSuchTenant(tenant)
		}
		if err != nil {
			return err
		}
		// What does not parse fails its signature check, like any other damage.
		_, _ = json.Unmarshal(head, &l.Head), json.Unmarshal(l.storedRollback, &l.Rollback)
		l.Days, err = collect(ctx, tx, scanDay, `
			SELECT day, segments, count, last_received, purged_at, root FROM ledger_days WHERE tenant = $1 ORDER BY day DESC LIMIT $2`, tenant, lastDays)
		slices.Reverse(l.Days)
		return err
	})
	return l, wrap("read the ledger", err)
}

func scanDay(row pgx.Row) (d ledger.Day, err error) {
	var root []byte
	err = row.Scan(&d.Day, &d.Segments, &d.Count, &d.LastReceived, &d.PurgedAt, &root)
	copy(d.Root[:], root)
	return d, err
}

// AskForSeal has the sealer seal the tenant's pending batches now. It returns the request to
// pass to AwaitSeal.
func (s *Ledgers) AskForSeal(ctx context.Context, tenant string) (r SealRequest, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if r, err = scanOne[SealRequest](tx.QueryRow(ctx, `
			UPDATE heads SET retired = false, requested = nextval('seal_requests') WHERE tenant = $1 RETURNING requested`, tenant)); err != nil {
			return err
		}
		return notify(ctx, tx, sealChannel)
	})
	return r, wrap("ask for a seal", err)
}

// AskForSeals is AskForSeal for many tenants. It waits for none: one whose head is being
// written is left out of the result, to be asked again.
func (s *Ledgers) AskForSeals(ctx context.Context, tenants []string) (map[string]SealRequest, error) {
	asked := map[string]SealRequest{}
	err := s.inTx(ctx, func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, `
			UPDATE heads SET retired = false, requested = nextval('seal_requests')
			WHERE tenant = ANY (ARRAY (SELECT tenant FROM heads WHERE tenant = ANY ($1) FOR UPDATE SKIP LOCKED)) RETURNING tenant, requested`, tenants)
		if err != nil {
			return err
		}
		var tenant string
		var r SealRequest
		if _, err := pgx.ForEachRow(rows, []any{&tenant, &r}, func() error { asked[tenant] = r; return nil }); err != nil {
			return err
		}
		return notify(ctx, tx, sealChannel)
	})
	return asked, wrap("ask for seals", err)
}

// SealAnswer ends the wait for a seal.
type SealAnswer struct {
	Tenant string
	// Halted is empty if a head answers the request.
	Halted string
}

// Answers returns those of the requests, by tenant, that a head answers, anchored or not, or whose sealing has halted.
func (s *Ledgers) Answers(ctx context.Context, asked map[string]SealRequest) ([]SealAnswer, error) {
	var tenants []string
	var requests []int64
	for tenant, r := range asked {
		tenants, requests = append(tenants, tenant), append(requests, int64(r))
	}
	answers, err := collect(ctx, s.pool, func(row pgx.Row) (a SealAnswer, err error) {
		err = row.Scan(&a.Tenant, &a.Halted)
		return a, err
	}, `
		SELECT tenant, halted FROM unnest($1::text[], $2::bigint[]) asked (tenant, request) JOIN heads USING (tenant)
		WHERE halted <> '' OR answered >= request`, tenants, requests)
	return answers, wrap("read the ledger", err)
}

// AwaitSeal returns the ledger once an anchored head answers r, or sealing has halted. That need not be the newest
// head: a busy tenant's is seldom anchored. It gives up after wait. A halt for clocks that differ may soon end,
// so it is returned only then. If a sealer says that its key's service is down, it gives up after keyWait.
func (s *Ledgers) AwaitSeal(ctx context.Context, tenant string, r SealRequest, wait time.Duration) (Ledger, error) {
	// Another sealer may still sign, or the service may be back.
	const keyWait = 3 * time.Second
	began := time.Now()
	var answer *Ledger
	for range (retry.Backoff{First: 2 * time.Millisecond, Max: 50 * time.Millisecond}).Attempts(ctx) {
		var halted string
		var answered SealRequest
		var anchored int64
		err := s.pool.QueryRow(ctx, `SELECT halted, answered, anchored_sequence FROM heads WHERE tenant = $1`, tenant).Scan(&halted, &answered, &anchored)
		if err != nil {
			return Ledger{}, wrap("read the ledger", err)
		}
		late := time.Since(began) > wait
		ends := func(halted string) bool { return halted != "" && (late || halted != audit.ClocksDiffer) }
		if ends(halted) || halted == "" && answered >= r && answer == nil {
			l, err := s.Get(ctx, tenant)
			if err != nil || ends(l.Halted) {
				return l, err
			}
			if l.Halted == "" && l.Answered >= r {
				answer = &l
			}
		}
		if answer != nil && halted == "" && (answer.Anchored || anchored >= answer.Sequence) {
			answer.Anchored = true
			return *answer, nil
		}
		if time.Since(began) > keyWait && s.KeyIsDown(ctx) {
			return Ledger{}, audit.ErrLedgerKeyUnavailable
		}
		if late {
			return Ledger{}, audit.Errorf(audit.Unavailable, "no_sealer", "no sealer has signed a head; check that one runs and reaches the archive")
		}
	}
	return Ledger{}, ctx.Err()
}

// AcknowledgeRollback hands an operator's signed consent to the sealer.
func (s *Ledgers) AcknowledgeRollback(ctx context.Context, by audit.Caller, r ledger.Rollback, reason string) error {
	return wrap("acknowledge the rollback", s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `
			UPDATE heads SET rollback = $2, halted = '', retired = false, requested = nextval('seal_requests') WHERE tenant = $1`, r.Tenant, r); err != nil {
			return err
		}
		if err := notify(ctx, tx, sealChannel); err != nil {
			return err
		}
		return s.record(ctx, tx, audit.Entry{
			By: by, Action: "ledger.acknowledge", Target: r.Tenant, Tenant: r.Tenant, Reason: reason,
			Details: map[string]string{"anchored": r.Anchored.String(), "restored": r.Restored.String()},
		})
	}))
}

// Segments implements ledger.Source, for the segments that are not cold.
func (s *Ledgers) Segments(ctx context.Context, tenant string, day audit.Day, count int64) ([]ledger.Segment, error) {
	return s.SegmentsFrom(ctx, tenant, day, 0, count)
}

// SegmentsFrom is Segments without those whose index is below first.
func (s *Ledgers) SegmentsFrom(ctx context.Context, tenant string, day audit.Day, first, count int64) ([]ledger.Segment, error) {
	scan := func(row pgx.Row) (g ledger.Segment, err error) {
		var root []byte
		err = row.Scan(&g.SealedAt, &g.Count, &g.First, &g.Last, &g.FirstReceived, &g.LastReceived, &root)
		copy(g.Root[:], root)
		return g, err
	}
	segments, err := collect(ctx, s.snapshots, scan, `
		SELECT sealed_at, count, first, last, first_received, last_received, root FROM segments
		WHERE tenant = $1 AND day = $2 AND index >= $3 AND index < $4 ORDER BY index`, tenant, day, first, count)
	return segments, wrap("read segments", err)
}

// Leaves implements ledger.Source, for the same.
func (s *Ledgers) Leaves(ctx context.Context, tenant string, day audit.Day, spans []ledger.Span) ([][]ledger.Leaf, error) {
	var segments, starts, sizes []int64
	for _, span := range spans {
		segments = append(segments, span.Segment)
		starts, sizes = append(starts, 1+span.From*ledger.LeafSize), append(sizes, span.Count*ledger.LeafSize)
	}
	scan := func(row pgx.Row) ([]ledger.Leaf, error) {
		stored, err := scanOne[[]byte](row)
		if err != nil {
			return nil, err
		}
		return wholeLeaves(stored)
	}
	leaves, err := collect(ctx, s.snapshots, scan, `
		SELECT (SELECT substring(leaves FROM span.start::int FOR span.size::int) FROM segments
		        WHERE tenant = $1 AND day = $2 AND index = span.segment)
		FROM unnest($3::bigint[], $4::bigint[], $5::bigint[]) span (segment, start, size)`, tenant, day, segments, starts, sizes)
	return leaves, wrap("read leaves", err)
}

// wholeLeaves decodes stored leaves, and drops what is left of one that was cut short.
func wholeLeaves(stored []byte) ([]ledger.Leaf, error) {
	return ledger.DecodeLeaves(stored[:len(stored)-len(stored)%ledger.LeafSize])
}
