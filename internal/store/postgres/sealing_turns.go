package postgres

import (
	"context"
	"slices"
	"time"
)

// Sealers share the tenants by taking each for a short time, until its head is anchored. That only
// spares them double work, and spaces the tries at a tenant that fails: CommitSeal decides every race.

// isFree is the condition that no sealer has taken the row of heads within the interval $1. It
// holds too once the clock has stepped back.
const isFree = `(taken_at IS NULL OR taken_at NOT BETWEEN clock_timestamp() - $1::interval AND clock_timestamp())`

// awaited has a row for each tenant for whose head someone waits, with the latest request.
const awaited = `(
	SELECT tenant, max(request) AS request, bool_or(exporting) AS exporting FROM (
		SELECT tenant, requested, false FROM heads WHERE NOT retired AND (requested > answered OR sequence > 0 AND NOT anchored)
		UNION ALL SELECT tenant, seal_request, true FROM exports JOIN heads USING (tenant)
			WHERE status IN ('queued', 'processing') AND seal_request > answered
		UNION ALL SELECT tenant, 0, false FROM tenant_days WHERE state = 'closed') waits (tenant, request, exporting)
	GROUP BY tenant) w`

// pending is the condition that the row h of heads has work that nobody waits for.
const pending = `NOT retired AND (halted <> '' OR EXISTS (SELECT FROM batches b WHERE b.tenant = h.tenant AND refused IS NULL))`

// TakeAwaited takes up to limit tenants for whose head someone waits. A new request makes even a
// taken tenant free. Exports go first, and then the latest request, so that a person overtakes
// the thousands of requests that maintenance makes at once. Those that have been tried before take turns.
func (s *Sealing) TakeAwaited(ctx context.Context, keep time.Duration, limit int) ([]string, error) {
	tenants, err := collect(ctx, s.pool, scanOne[string], `
		WITH chosen AS (
			SELECT tenant, request, request > taken_for AS fresh, exporting FROM `+awaited+` JOIN heads h USING (tenant)
			WHERE request > greatest(taken_for, answered) OR `+isFree+`
			ORDER BY fresh DESC, CASE WHEN request > taken_for THEN (exporting, request) END DESC, taken_at NULLS FIRST LIMIT $2 FOR UPDATE OF h SKIP LOCKED),
		taken AS (UPDATE heads SET taken_at = clock_timestamp(), taken_for = request FROM chosen WHERE chosen.tenant = heads.tenant)
		SELECT tenant FROM chosen ORDER BY fresh DESC, exporting DESC, request DESC`, keep, limit)
	return tenants, wrap("look for awaited seals", err)
}

// TakePending takes the first limit tenants, by name and beyond after, that have batches to seal or are halted.
func (s *Sealing) TakePending(ctx context.Context, keep time.Duration, limit int, after string) ([]string, error) {
	tenants, err := collect(ctx, s.pool, scanOne[string], `
		UPDATE heads SET taken_at = clock_timestamp() WHERE tenant = ANY (ARRAY (
			SELECT tenant FROM heads h WHERE tenant > $3 AND `+isFree+` AND `+pending+` ORDER BY tenant LIMIT $2 FOR UPDATE SKIP LOCKED))
		RETURNING tenant`, keep, limit, after)
	slices.Sort(tenants)
	return tenants, wrap("look for work to seal", err)
}

// TenantsToSeal returns, and does not take, the tenants for whose head someone waits and, if
// routine is true, all others with work for the sealer.
func (s *Sealing) TenantsToSeal(ctx context.Context, routine bool) ([]string, error) {
	tenants, err := collect(ctx, s.pool, scanOne[string], `
		SELECT tenant FROM `+awaited+` UNION SELECT tenant FROM heads h WHERE $1 AND `+pending, routine)
	return tenants, wrap("look for work to seal", err)
}
