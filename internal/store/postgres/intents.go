package postgres

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Intent announces a batch before its events are written to a store that shares
// no transaction with this database. While it is open, none of its days is
// tombstoned, and `ledger check` knows its leaves.
type Intent struct {
	Tenant     string
	ReceivedAt audit.Micros
	Writes     []Write
}

// Write is one event of an intent, and where the event store will put it.
type Write struct {
	ledger.Leaf
	Address Address
}

// Address is opaque to this package.
type Address [32]byte

// ErrForgedIntent means that an intent's MAC holds under no intake secret.
var ErrForgedIntent = errors.New("intake did not make the intent")

// storedIntent is an intent as its row holds it.
type storedIntent struct {
	tenant                 string
	receivedAt             audit.Micros
	addresses, leaves, mac []byte
}

const intentColumns = `tenant, received_at, addresses, leaves, mac`

func scanIntent(row pgx.Row) (r storedIntent, err error) {
	err = row.Scan(&r.tenant, &r.receivedAt, &r.addresses, &r.leaves, &r.mac)
	return r, err
}

func (r storedIntent) sum(secret []byte) []byte {
	m := hmac.New(sha256.New, secret)
	fmt.Fprintf(m, "exhibit.intent.v1\n%q %d %d\n", r.tenant, int64(r.receivedAt), len(r.addresses))
	m.Write(r.addresses)
	m.Write(r.leaves)
	return m.Sum(nil)
}

func (s *Store) encodeIntent(in Intent) (storedIntent, error) {
	r := storedIntent{tenant: in.Tenant, receivedAt: in.ReceivedAt, addresses: make([]byte, 0, len(in.Writes)*len(Address{}))}
	leaves := make([]ledger.Leaf, len(in.Writes))
	for i, w := range in.Writes {
		r.addresses, leaves[i] = append(r.addresses, w.Address[:]...), w.Leaf
	}
	r.leaves = ledger.EncodeLeaves(leaves)
	secrets, err := s.secrets.IntakeSecrets()
	if err == nil {
		r.mac = r.sum(secrets[0])
	}
	return r, err
}

func (s *Store) decodeIntent(r storedIntent) (Intent, error) {
	in := Intent{Tenant: r.tenant, ReceivedAt: r.receivedAt}
	secrets, err := s.secrets.IntakeSecrets()
	if err != nil {
		return in, err
	}
	if !slices.ContainsFunc(secrets, func(secret []byte) bool { return hmac.Equal(r.mac, r.sum(secret)) }) {
		return in, ErrForgedIntent
	}
	leaves, err := ledger.DecodeLeaves(r.leaves)
	for i, leaf := range leaves {
		in.Writes = append(in.Writes, Write{Leaf: leaf, Address: Address(r.addresses[i*len(Address{}):])})
	}
	return in, err
}

// NextArrival returns the time on the database clock that names the tenant's
// next batch. Each is later than the last, unless the last lies so far ahead
// that following it would misstate when events arrive.
func (s *Store) NextArrival(ctx context.Context, tenant string) (audit.Micros, error) {
	// The intent's commit makes this one durable as well.
	at, err := scanOne[audit.Micros](s.events.QueryRow(ctx, `
		INSERT INTO arrivals AS a
		SELECT name, clock_timestamp() FROM tenants, set_config('synchronous_commit', 'off', true) WHERE name = $1
		ON CONFLICT (tenant) DO UPDATE SET received_at = CASE
			WHEN a.received_at > clock_timestamp() + interval '1 minute' THEN clock_timestamp()
			ELSE greatest(clock_timestamp(), a.received_at + interval '1 microsecond') END
		RETURNING received_at`, tenant))
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, audit.NoSuchTenant(tenant)
	}
	return at, wrap("name a batch", err)
}

// Admitted is what a batch's items need to know of their tenant.
type Admitted struct {
	Shards int
	// Expires has the days whose items are to expire.
	Expires map[audit.Day]audit.Micros
}

// OpenIntent admits the events and stores their intent, under a lease. It gives
// the error of Tenant.Admit. With expire, it works out when their items expire.
func (s *Store) OpenIntent(ctx context.Context, in Intent, events []audit.Event, lease time.Duration, expire bool) (admitted Admitted, err error) {
	r, err := s.encodeIntent(in)
	if err != nil {
		return admitted, err
	}
	days := daysOf(events)
	err = retryTx(ctx, s.events, pgx.TxOptions{}, func(tx pgx.Tx) error {
		// CloseDay waits for these row locks. Unlike advisory ones, they do
		// not fill the server's lock table however many days a batch has.
		var lock pgx.Batch
		lock.Queue(`INSERT INTO tenant_days (tenant, day) SELECT $1, unnest($2::date[]) ON CONFLICT DO NOTHING`, in.Tenant, days)
		lock.Queue(`SELECT FROM tenant_days WHERE tenant = $1 AND day = ANY ($2) FOR SHARE`, in.Tenant, days)
		if err := tx.SendBatch(ctx, &lock).Close(); err != nil {
			return err
		}
		a, err := readAdmission(ctx, tx, in.Tenant, days)
		if err != nil {
			return err
		}
		if err := a.tenant.Admit(events, a.now, a.closed); err != nil {
			return err
		}
		if a.unregistered != nil {
			return audit.Errorf(audit.Unavailable, "unavailable", "retention changed while the batch was being stored")
		}
		admitted = Admitted{Shards: a.tenant.Shards}
		if expire {
			if admitted.Expires, err = noteExpiries(ctx, tx, in.Tenant, days); err != nil {
				return err
			}
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO intents (`+intentColumns+`, days, lease_until) VALUES ($1, $2, $3, $4, $5, $6, clock_timestamp() + $7)`,
			r.tenant, r.receivedAt, r.addresses, r.leaves, r.mac, days, lease)
		return err
	})
	return admitted, wrap("open an intent", err)
}

// RenewIntent extends the lease. It returns audit.ErrLeaseLost once the intent
// is settled. The lease only saves work: any number may settle an intent at once.
func (s *Store) RenewIntent(ctx context.Context, in Intent, lease time.Duration) error {
	tag, err := s.pool.Exec(ctx, `UPDATE intents SET lease_until = clock_timestamp() + $3 WHERE tenant = $1 AND received_at = $2`,
		in.Tenant, in.ReceivedAt, lease)
	if err == nil && tag.RowsAffected() == 0 {
		return audit.ErrLeaseLost
	}
	return wrap("renew an intent", err)
}

// AbandonIntent ends the lease, and cuts the intent down to in.Writes: its
// writer has not begun the others, and never will.
func (s *Store) AbandonIntent(ctx context.Context, in Intent) error {
	r, err := s.encodeIntent(in)
	if err == nil {
		_, err = s.events.Exec(ctx, `
			UPDATE intents SET addresses = $3, leaves = $4, mac = $5, lease_until = clock_timestamp()
			WHERE tenant = $1 AND received_at = $2`, r.tenant, r.receivedAt, r.addresses, r.leaves, r.mac)
	}
	return wrap("abandon an intent", err)
}

// SettleIntent replaces the intent by batches of the leaves whose items it
// wrote. It returns audit.ErrLeaseLost if another has settled it first.
func (s *Store) SettleIntent(ctx context.Context, in Intent, written []ledger.Leaf) error {
	return wrap("settle an intent", retryTx(ctx, s.events, pgx.TxOptions{}, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `DELETE FROM intents WHERE tenant = $1 AND received_at = $2`, in.Tenant, in.ReceivedAt)
		if err != nil {
			return err
		}
		if tag.RowsAffected() == 0 {
			return audit.ErrLeaseLost
		}
		return s.insertBatches(ctx, tx, in.Tenant, written)
	}))
}

// ClaimIntent leases the intent whose lease ended first, or reports that there
// is none. If arrivals is not nil, only those batches of the tenant count. One
// that gives ErrForgedIntent is refused, and is judged again a minute later,
// since this process may yet learn of a new secret.
func (s *Store) ClaimIntent(ctx context.Context, tenant string, arrivals []audit.Micros, lease time.Duration) (in Intent, found bool, err error) {
	r, err := scanIntent(s.events.QueryRow(ctx, `
		UPDATE intents SET lease_until = clock_timestamp() + $3 WHERE ctid = (
			SELECT ctid FROM intents
			WHERE lease_until <= clock_timestamp() AND ($2::timestamptz[] IS NULL OR tenant = $1 AND received_at = ANY ($2))
			ORDER BY lease_until LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING `+intentColumns, tenant, arrivals, lease))
	if errors.Is(err, pgx.ErrNoRows) {
		return in, false, nil
	}
	if err == nil {
		in, err = s.decodeIntent(r)
	}
	if errors.Is(err, ErrForgedIntent) {
		if _, err := s.events.Exec(ctx, `
			UPDATE intents SET refused = true, lease_until = clock_timestamp() + interval '1 minute'
			WHERE tenant = $1 AND received_at = $2`, r.tenant, r.receivedAt); err != nil {
			return in, false, wrap("refuse an intent", err)
		}
	}
	return in, err == nil, wrap("claim an intent", err)
}

// Whereabouts says how far the batches have come that wrote the events with
// these keys: whether any is still an intent, and whether any is certainly
// unknown here, as after a restore of this database alone.
func (s *Store) Whereabouts(ctx context.Context, tenant string, keys []audit.Key) (open, unknown bool, err error) {
	days, arrivals := make([]audit.Day, len(keys)), make([]audit.Micros, len(keys))
	for i, k := range keys {
		days[i], arrivals[i] = k.Time.Day(), k.ReceivedAt
	}
	// One statement, since a batch moves from each of the tables to the next.
	err = s.events.QueryRow(ctx, `
		SELECT bool_or(open), bool_or(NOT open
			AND NOT EXISTS (SELECT FROM batches b WHERE tenant = $1 AND b.day = k.day AND received_at = k.at)
			AND NOT EXISTS (SELECT FROM segments s WHERE tenant = $1 AND s.day = k.day AND k.at BETWEEN first_received AND last_received))
		FROM (SELECT DISTINCT * FROM unnest($2::date[], $3::timestamptz[])) k (day, at),
			LATERAL (SELECT EXISTS (SELECT FROM intents WHERE tenant = $1 AND received_at = k.at)) i (open)`,
		tenant, days, arrivals).Scan(&open, &unknown)
	return open, unknown, wrap("look for earlier batches", err)
}

// IntendedLeaves returns the leaves of the authentic open intents that touch a day.
func (s *Store) IntendedLeaves(ctx context.Context, tenant string, day audit.Day) (leaves []ledger.Leaf, err error) {
	rows, err := collect(ctx, s.snapshots, scanIntent, `SELECT `+intentColumns+` FROM intents WHERE tenant = $1 AND $2 = ANY (days)`, tenant, day)
	if err != nil {
		return nil, wrap("read intents", err)
	}
	for _, r := range rows {
		in, err := s.decodeIntent(r)
		if err != nil && !errors.Is(err, ErrForgedIntent) {
			return nil, wrap("read intents", err)
		}
		for _, w := range in.Writes {
			leaves = append(leaves, w.Leaf)
		}
	}
	return leaves, nil
}
