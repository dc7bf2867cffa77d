package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// Addresses reads what fingerprints stand for, in the tenants that keep that. It needs the keyring.
type Addresses struct{ *conn }

func (s *conn) addressCipher(tenant string) (redact.AddressCipher, error) {
	keyring, err := s.secrets.Keyring()
	if err != nil {
		return redact.AddressCipher{}, err
	}
	return keyring.AddressCipher(tenant)
}

// keepAddresses stores what the fingerprints of the events on the days stand for, if the tenant
// keeps that. tx must keep those days open.
func (s *conn) keepAddresses(ctx context.Context, tx pgx.Tx, t audit.Tenant, events []audit.Event, days []audit.Day) error {
	if !t.KeepAddresses {
		return nil
	}
	type entry struct {
		fingerprint string
		day         audit.Day
	}
	type origin struct{ field, value string }
	origins := map[entry]origin{}
	for i := range events {
		e, day := &events[i], events[i].Time.Day()
		if _, ours := slices.BinarySearch(days, day); ours {
			origins[entry{e.IPFingerprint, day}] = origin{audit.FieldIP, e.SourceIP}
			origins[entry{e.UserAgentFingerprint, day}] = origin{audit.FieldUserAgent, e.UserAgent}
		}
	}
	maps.DeleteFunc(origins, func(e entry, o origin) bool { return e.fingerprint == "" || o.value == "" })
	cipher, err := s.addressCipher(t.Name)
	if err != nil || len(origins) == 0 {
		return err
	}
	var fingerprints, fields []string
	var onDays []audit.Day
	var encrypted [][]byte
	// One order for all writers, so that they cannot deadlock.
	for _, e := range slices.SortedFunc(maps.Keys(origins), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.fingerprint, b.fingerprint), cmp.Compare(a.day, b.day))
	}) {
		o := origins[e]
		fingerprints, onDays, fields = append(fingerprints, e.fingerprint), append(onDays, e.day), append(fields, o.field)
		encrypted = append(encrypted, cipher.Encrypt(o.field, e.fingerprint, o.value))
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO addresses (tenant, fingerprint, day, field, encrypted)
		SELECT $1, * FROM unnest($2::text[], $3::date[], $4::text[], $5::bytea[]) ON CONFLICT DO NOTHING`,
		t.Name, fingerprints, onDays, fields, encrypted)
	return err
}

// Lookup returns what the fingerprints stand for. It leaves out those for which nothing is kept.
func (s *Addresses) Lookup(ctx context.Context, tenant string, fingerprints []string) (map[string]string, error) {
	values := map[string]string{}
	err := s.each(ctx, tenant, func(fingerprint, value string) error { values[fingerprint] = value; return nil }, `
		SELECT a.* FROM unnest($2::text[]) wanted, LATERAL (
			SELECT fingerprint, field, encrypted FROM addresses WHERE tenant = $1 AND fingerprint = wanted LIMIT 1) a`, fingerprints)
	return values, err
}

// Each calls do with every kept value of audit.FieldIP or audit.FieldUserAgent from the days that r touches.
func (s *Addresses) Each(ctx context.Context, tenant, field string, r audit.Range, do func(fingerprint, value string) error) error {
	return s.each(ctx, tenant, do, `
		SELECT DISTINCT ON (fingerprint) fingerprint, field, encrypted FROM addresses
		WHERE tenant = $1 AND field = $2 AND day BETWEEN $3 AND $4`, field, r.FirstDay(), r.LastDay())
}

// each decrypts the rows of a query whose $1 is the tenant.
func (s *Addresses) each(ctx context.Context, tenant string, do func(fingerprint, value string) error, sql string, args ...any) error {
	cipher, err := s.addressCipher(tenant)
	if err != nil {
		return wrap("read kept addresses", err)
	}
	rows, _ := s.searches.Query(ctx, sql, append([]any{tenant}, args...)...) // ForEachRow returns its error
	var fingerprint, field string
	var encrypted []byte
	_, err = pgx.ForEachRow(rows, []any{&fingerprint, &field, &encrypted}, func() error {
		value, err := cipher.Decrypt(field, fingerprint, encrypted)
		if err != nil {
			return err
		}
		return do(fingerprint, value)
	})
	return wrap("read kept addresses", err)
}

// OfDay returns the fingerprints for which something is kept on a day.
func (s *Addresses) OfDay(ctx context.Context, tenant string, day audit.Day) ([]string, error) {
	fingerprints, err := collect(ctx, s.searches, scanOne[string], `SELECT fingerprint FROM addresses WHERE tenant = $1 AND day = $2`, tenant, day)
	return fingerprints, wrap("list kept addresses", err)
}

// Forget deletes what is kept for the fingerprints on a day.
func (s *Addresses) Forget(ctx context.Context, tenant string, day audit.Day, fingerprints []string) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM addresses WHERE tenant = $1 AND day = $2 AND fingerprint = ANY ($3)`, tenant, day, fingerprints)
	return wrap("delete kept addresses", err)
}
