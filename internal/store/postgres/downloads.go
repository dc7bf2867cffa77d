package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// RecordDownload puts a download on the trail and in the export's record, if
// the package has not expired by now. No byte may be sent unless it returns nil.
func (s *Exports) RecordDownload(ctx context.Context, by audit.Caller, x audit.Export, offset int64) (audit.Download, error) {
	d := audit.Download{ID: NewID(), By: by.Name, ByID: by.ID, Offset: offset}
	err := s.inTx(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			INSERT INTO downloads (id, export_id, by_name, by_id, first_byte)
			SELECT $1, id, $3, $4, $5 FROM exports WHERE id = $2 AND status = 'ready' AND expires_at > clock_timestamp()
			RETURNING served_at`, d.ID, x.ID, d.By, d.ByID, offset).Scan(&d.At)
		if errors.Is(err, pgx.ErrNoRows) {
			return audit.PackageExpired(x.ExpiresAt)
		}
		if err != nil {
			return err
		}
		return s.record(ctx, tx, audit.Entry{
			By: by, Action: "export.download", Target: x.ID, Tenant: x.Tenant,
			Details: map[string]string{"download": d.ID, "sha256": x.SHA256, "offset": strconv.FormatInt(offset, 10)},
		})
	})
	return d, wrap("record download", err)
}

// ConfirmDownload records that a download arrived whole. Only the one to whom
// it was served can say so, and saying it again changes nothing.
func (s *Exports) ConfirmDownload(ctx context.Context, by audit.Caller, x audit.Export, id string) error {
	return wrap("confirm download", s.inTx(ctx, func(tx pgx.Tx) error {
		confirmed, err := scanOne[bool](tx.QueryRow(ctx, `
			SELECT confirmed_at IS NOT NULL FROM downloads WHERE id = $1 AND export_id = $2 AND by_id = $3 FOR UPDATE`, id, x.ID, by.ID))
		if errors.Is(err, pgx.ErrNoRows) {
			return audit.NoSuch("download of yours", id)
		}
		if err != nil || confirmed {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE downloads SET confirmed_at = clock_timestamp() WHERE id = $1`, id); err != nil {
			return err
		}
		return s.record(ctx, tx, audit.Entry{
			By: by, Action: "export.confirm", Target: x.ID, Tenant: x.Tenant, Details: map[string]string{"download": id, "sha256": x.SHA256},
		})
	}))
}
