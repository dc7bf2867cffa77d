package eraser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"exhibit/internal/audit"
	"exhibit/internal/intake/rejects"
	"exhibit/internal/ledger"
	"exhibit/internal/wire"
)

// An erasure is kept at erasures/TENANT/ID.json, out of the database's reach.
const prefix = "erasures/"

func keyOf(e ledger.Erasure) string {
	return prefix + audit.TenantFolder(e.Tenant) + "/" + e.ID + ".json"
}

// Check refuses an erasure that no ledger key has signed, or that reaches beyond its tenant.
func Check(e ledger.Erasure, keys ledger.KeyFile) error {
	err := e.Check(append(ledger.KeyFile{}, keys...)) // never nil, which would trust any key
	switch {
	case err != nil:
	case uuid.Validate(e.ID) != nil || len(e.ID) != len(uuid.Nil.String()):
		err = errors.New("its id is no UUID")
	case !audit.ValidTenantName(e.Tenant):
		err = errors.New("it is not of a tenant whose events can be erased")
	case slices.ContainsFunc(e.Rejects, func(id string) bool { return !rejects.MayBelongTo(id, e.Tenant) }):
		err = errors.New("it lists a reject that is not the tenant's")
	default:
		return nil
	}
	return audit.Errorf(audit.Invalid, "invalid_erasure", "the erasure is refused: %v", err).WithHint("run `exhibit erase` where this installation's ledger key is")
}

// keep puts an erasure into the archive. One that is there already may only get other signatures: each day is signed
// alone, so whoever can write to the database could otherwise drop a day, or add to the lists that are not signed.
func (e *Eraser) keep(ctx context.Context, erasure ledger.Erasure) error {
	kept, err := e.read(ctx, keyOf(erasure))
	switch {
	case errors.Is(err, audit.ErrNoObject), audit.CodeOf(err) == "invalid_erasure":
	case err != nil:
		return notKept(err)
	case !kept.SameAs(erasure):
		return audit.Errorf(audit.Conflict, "invalid_erasure", "the database's copy of the erasure differs from %s in the archive", keyOf(erasure))
	case kept.PublicKey.Equal(erasure.PublicKey):
		return nil
	}
	text, err := json.Marshal(erasure)
	if err == nil {
		_, err = e.Archive.Put(ctx, keyOf(erasure), bytes.NewReader(text), int64(len(text)))
	}
	if err != nil {
		return notKept(err)
	}
	return nil
}

func notKept(cause error) error {
	return fmt.Errorf("%w: %w", audit.Outage("archive_unavailable", "the archive does not take the erasure's record"), cause)
}

// Recall begins again each erasure that the archive has and the database lacks. From then on no search, feed or package
// shows its events. A file that cannot be used shows in the status, and does not fail the call.
func (e *Eraser) Recall(ctx context.Context) error {
	unusable, err := e.recall(ctx)
	if err != nil && ctx.Err() == nil {
		e.Log.Warn("the archive's erasures could not be compared with the database's", "error", err)
	}
	if err != nil {
		return err
	}
	e.Wake()
	return e.Erasures.NoteWork(ctx, audit.ProblemErasureFile, errors.Join(unusable...))
}

func (e *Eraser) recall(ctx context.Context) (unusable []error, _ error) {
	files := map[string]string{}
	for o, err := range e.Archive.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if id, ok := strings.CutSuffix(path.Base(o.Key), ".json"); ok && uuid.Validate(id) == nil {
			files[id] = o.Key
		}
	}
	unknown, err := e.Erasures.Unknown(ctx, slices.Collect(maps.Keys(files)))
	if err != nil || len(unknown) == 0 {
		return nil, err
	}
	keys, err := e.KeyFile()
	if err != nil {
		return nil, err
	}
	for _, id := range unknown {
		switch err := e.restore(ctx, files[id], keys); audit.CodeOf(err) {
		case "invalid_erasure":
			unusable = append(unusable, fmt.Errorf("%q: %w", files[id], err))
		case audit.CodeNoSuchTenant: // it has no events either, and the next call after its creation keeps them out
		default:
			if err != nil {
				return nil, err
			}
			e.Log.Warn("the database lacked an erasure of the archive, which is carried out again", "erasure", id)
		}
	}
	return unusable, nil
}

// read returns the erasure of a file, whichever key has signed it.
func (e *Eraser) read(ctx context.Context, key string) (erasure ledger.Erasure, _ error) {
	body, _, err := e.Archive.Open(ctx, key, "", 0)
	if err != nil {
		return erasure, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, wire.MaxErasureBytes))
	if err == nil && (json.Unmarshal(text, &erasure) != nil || keyOf(erasure) != key || erasure.Check(nil) != nil) {
		return ledger.Erasure{}, audit.Errorf(audit.Invalid, "invalid_erasure", "it is damaged, or not the erasure that its name says")
	}
	return erasure, err
}

func (e *Eraser) restore(ctx context.Context, key string, keys ledger.KeyFile) error {
	erasure, err := e.read(ctx, key)
	if err == nil {
		err = Check(erasure, keys)
	}
	if err != nil {
		return err
	}
	return e.Erasures.Restore(ctx, erasure)
}
