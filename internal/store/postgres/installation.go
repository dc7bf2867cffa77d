package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Installation holds what identifies an installation's secrets and event
// store. It holds no secret.
type Installation struct {
	EventStore string
	// LedgerKey is the first public ledger key, which every later key file lists.
	LedgerKey []byte
	// PackageKeys are the public package keys that a key file has vouched for.
	PackageKeys  [][]byte
	KeyringCheck []byte
	IntakeCheck  []byte
}

// UpdateInstallation lets one process at a time create, check or change the
// installation. In a new database, update is called with exists false.
func (s *DB) UpdateInstallation(ctx context.Context, update func(in *Installation, exists bool) error) error {
	return s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE installation IN EXCLUSIVE MODE`); err != nil {
			return wrap("lock the installation", err)
		}
		var in Installation
		err := tx.QueryRow(ctx, `SELECT event_store, ledger_key, package_keys, keyring_check, intake_check FROM installation`).
			Scan(&in.EventStore, &in.LedgerKey, &in.PackageKeys, &in.KeyringCheck, &in.IntakeCheck)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return wrap("read the installation", err)
		}
		if err := update(&in, err == nil); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO installation (event_store, ledger_key, package_keys, keyring_check, intake_check)
			VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (singleton) DO UPDATE SET event_store = $1, ledger_key = $2, package_keys = $3, keyring_check = $4, intake_check = $5`,
			in.EventStore, in.LedgerKey, in.PackageKeys, in.KeyringCheck, in.IntakeCheck)
		return wrap("write the installation", err)
	})
}
