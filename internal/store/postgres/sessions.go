package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

const sessionColumns = `coalesce(token_id, ''), caller_id, name, grants, asked_by, asked_by_id`

var sessionLive = `NOT ` + Reached("expires_at", "life") + `
	AND (token_id IS NULL OR EXISTS (SELECT FROM tokens WHERE id = token_id AND ` + tokenLive + `))`

// scanSession reads a session or a link. A session's AskedBy and AskedByID are empty.
func scanSession(row pgx.Row) (s audit.Link, found bool, err error) {
	err = row.Scan(&s.TokenID, &s.CallerID, &s.Name, &s.Grants, &s.AskedBy, &s.AskedByID)
	if errors.Is(err, pgx.ErrNoRows) {
		return s, false, nil
	}
	return s, err == nil, err
}

// insertSession also prunes the rows that have expired, so that the table
// holds no more than the sign-ins of one session life.
func insertSession(ctx context.Context, q querier, hash []byte, link bool, s audit.Link, life time.Duration) (expiresAt audit.Micros, err error) {
	return scanOne[audit.Micros](q.QueryRow(ctx, `
		WITH pruned AS (
			DELETE FROM sessions WHERE hash IN (SELECT hash FROM sessions WHERE expires_at <= now() FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (hash, link, token_id, caller_id, name, grants, expires_at, life, asked_by, asked_by_id)
		VALUES ($1, $2, nullif($3, ''), $4, $5, $6, clock_timestamp() + $7::interval, $7, $8, $9) RETURNING expires_at`,
		hash, link, s.TokenID, s.CallerID, s.Name, s.Grants, life, s.AskedBy, s.AskedByID))
}

// StartSession stores a session under the hash of its secret, together with
// its entry on the trail.
func (s *Access) StartSession(ctx context.Context, hash []byte, session audit.Session, life time.Duration, e audit.Entry) error {
	return wrap("start session", s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := insertSession(ctx, tx, hash, false, audit.Link{Session: session}, life); err != nil {
			return err
		}
		return s.record(ctx, tx, e)
	}))
}

// LiveSession returns the session with this hash, unless it or its token has ended.
func (s *Access) LiveSession(ctx context.Context, hash []byte) (audit.Session, bool, error) {
	row, found, err := scanSession(s.pool.QueryRow(ctx, `
		SELECT `+sessionColumns+` FROM sessions WHERE hash = $1 AND NOT link AND `+sessionLive, hash))
	return row.Session, found, wrap("read session", err)
}

// EndSession deletes a session. Ending it again changes nothing.
func (s *Access) EndSession(ctx context.Context, hash []byte) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, hash)
	return wrap("end session", err)
}

// CreateLink stores a sign-in link under the hash of its secret, together with its entry on the trail if it has one.
func (s *Access) CreateLink(ctx context.Context, hash []byte, link audit.Link, life time.Duration, e *audit.Entry) (expiresAt audit.Micros, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT refuse_deleted_tenant($1)`, link.Grants[0].Tenant); err != nil {
			return err
		}
		if expiresAt, err = insertSession(ctx, tx, hash, true, link, life); err != nil || e == nil {
			return err
		}
		return s.record(ctx, tx, *e)
	})
	return expiresAt, wrap("create sign-in link", err)
}

// LiveLink returns the link with this hash, unless it is used, or it or its token has ended.
func (s *Access) LiveLink(ctx context.Context, hash []byte) (audit.Link, bool, error) {
	link, found, err := scanSession(s.pool.QueryRow(ctx, `
		SELECT `+sessionColumns+` FROM sessions WHERE hash = $1 AND link AND `+sessionLive, hash))
	return link, found, wrap("read sign-in link", err)
}

// TakeLink is LiveLink for one caller only: it uses the link up.
func (s *Access) TakeLink(ctx context.Context, hash []byte) (audit.Link, bool, error) {
	link, found, err := scanSession(s.pool.QueryRow(ctx, `
		DELETE FROM sessions WHERE hash = $1 AND link AND `+sessionLive+` RETURNING `+sessionColumns, hash))
	return link, found, wrap("take sign-in link", err)
}
