package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Access keeps tokens, console sessions and sign-in links.
type Access struct{ *conn }

const (
	tokenColumns = `id, name, role, coalesce(tenant, ''), created_at, expires_at, revoked_at`
	tokenLive    = `revoked_at IS NULL AND (expires_at IS NULL OR expires_at > clock_timestamp())`
)

func scanToken(row pgx.Row) (t audit.Token, err error) {
	err = row.Scan(&t.ID, &t.Name, &t.Role, &t.Tenant, &t.CreatedAt, &t.ExpiresAt, &t.RevokedAt)
	return t, err
}

// CreateToken stores a token under the hash of its secret.
func (s *Access) CreateToken(ctx context.Context, by audit.Caller, t audit.Token, hash []byte) (created audit.Token, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		created, err = scanToken(tx.QueryRow(ctx, `
			INSERT INTO tokens (id, hash, name, role, tenant, expires_at) VALUES ($1, $2, $3, $4, nullif($5, ''), $6)
			RETURNING `+tokenColumns, NewID(), hash, t.Name, t.Role, t.Tenant, orNull(t.ExpiresAt)))
		if err != nil {
			return err
		}
		return s.record(ctx, tx, tokenEntry(by, "token.create", created))
	})
	return created, wrap("create token", err)
}

// LiveToken returns the token with this hash, unless it is revoked or expired.
func (s *Access) LiveToken(ctx context.Context, hash []byte) (t audit.Token, found bool, err error) {
	t, err = scanToken(s.pool.QueryRow(ctx, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1 AND `+tokenLive, hash))
	if errors.Is(err, pgx.ErrNoRows) {
		return t, false, nil
	}
	return t, err == nil, wrap("read token", err)
}

// Tokens lists tokens, revoked and expired ones too.
func (s *Access) Tokens(ctx context.Context, p Page) ([]audit.Token, error) {
	tokens, err := collect(ctx, s.pool, scanToken, `
		SELECT `+tokenColumns+` FROM tokens WHERE $1 = '' OR id < $1 ORDER BY id DESC LIMIT $2`, p.Before, p.Limit)
	return tokens, wrap("list tokens", err)
}

// RevokeToken ends a token. Revoking it again changes nothing.
func (s *Access) RevokeToken(ctx context.Context, by audit.Caller, id string) error {
	return wrap("revoke token", s.inTx(ctx, func(tx pgx.Tx) error {
		t, err := scanToken(tx.QueryRow(ctx, `SELECT `+tokenColumns+` FROM tokens WHERE id = $1 FOR UPDATE`, id))
		if errors.Is(err, pgx.ErrNoRows) {
			return audit.NoSuch("token", id)
		}
		if err != nil || t.RevokedAt != 0 {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE tokens SET revoked_at = clock_timestamp() WHERE id = $1`, id); err != nil {
			return err
		}
		return s.record(ctx, tx, tokenEntry(by, "token.revoke", t))
	}))
}

func tokenEntry(by audit.Caller, action string, t audit.Token) audit.Entry {
	return audit.Entry{By: by, Action: action, Target: t.ID, Tenant: t.Tenant, Reason: fmt.Sprintf("%s named %s", t.Role, t.Name)}
}
