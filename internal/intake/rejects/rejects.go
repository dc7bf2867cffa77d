// Package rejects keeps the records that could not be stored, from a stream or from a tenant's
// senders, masked and in the archive, until they are replayed or dropped.
package rejects

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// A stream's reject is at rejects/HEX.json, and has the id HEX. A tenant's is at
// rejects/TENANT/HEX.json, and has the id TENANT.HEX.
const prefix = "rejects/"

var idForm = regexp.MustCompile(`^(?:[\w-]{1,63}\.)?[0-9a-f]{24}$`)

func tenantFolder(tenant string) string { return prefix + audit.TenantFolder(tenant) + "/" }

func keyOf(id string) string {
	if tenant, name, ok := strings.Cut(id, "."); ok {
		return tenantFolder(tenant) + name + ".json"
	}
	return prefix + id + ".json"
}

func idOf(key string) string {
	rest := strings.TrimSuffix(strings.TrimPrefix(key, prefix), ".json")
	if folder, name, ok := strings.Cut(rest, "/"); ok {
		return audit.TenantOfFolder(folder) + "." + name
	}
	return rest
}

// Store keeps rejects.
type Store struct {
	Archive audit.Archive
	// Keyring is nil in a process that has none. IP addresses and user agents are then not kept at all.
	Keyring func() (*redact.Keyring, error)
}

// stored is a reject in the archive.
type stored struct {
	audit.Reject
	// Encrypted holds the replayData.
	Encrypted []byte `json:"sealed,omitempty"`
}

// replayData is what a replay needs, besides Reject.Record, to store exactly the event that was sent.
type replayData struct {
	Hidden   []string `json:"hidden"`
	Identity []byte   `json:"identity"`
}

// Refused is a record on its way to being set aside.
type Refused struct {
	// Reject has the record and the message as they are, with their secrets.
	audit.Reject
	// Event is what the record gave, if anything, and For is the tenant that it was meant for.
	Event *audit.Submission
	For   string
}

// Put sets a record aside, under the id that idFor makes from its masked text. A hash of the raw
// text would let an IP address be found by brute force.
func (s Store) Put(ctx context.Context, r Refused, idFor func(masked string) string) error {
	id, body, err := s.encode(r, idFor)
	if err != nil {
		return err
	}
	return s.write(ctx, id, body)
}

func (s Store) write(ctx context.Context, id string, body []byte) error {
	_, err := s.Archive.Put(ctx, keyOf(id), bytes.NewReader(body), int64(len(body)))
	return err
}

func (s Store) encode(r Refused, idFor func(masked string) string) (id string, body []byte, err error) {
	var w replayData
	out := stored{Reject: r.Reject}
	out.Record, w.Hidden = hide(maskSecrets(r.Record))
	out.ID, out.Message, out.Arrived = idFor(out.Record), SafeMessage(r.Message), r.Arrived.Round(time.Millisecond).UTC()
	if s.Keyring != nil {
		keyring, err := s.Keyring()
		if err != nil {
			return "", nil, err
		}
		if r.Event != nil {
			event, _ := keyring.Event(r.For, r.Event) // an invalid event has no identity
			w.Identity = event.Identity
		}
		aead, err := keyring.RejectCipher()
		if err != nil {
			return "", nil, err
		}
		plain, err := json.Marshal(w)
		if err != nil {
			return "", nil, err
		}
		out.Encrypted = aead.Seal(nil, nil, plain, []byte(out.ID))
	}
	body, err = json.Marshal(out)
	return out.ID, body, err
}

// Restore returns the record to replay, with its addresses and user agents put back. Unless it is
// corrected, identity is that of the event as it was sent, if it had one.
func (s Store) Restore(r audit.Reject, fix audit.Correction) (record string, identity []byte, err error) {
	w, err := s.decrypt(r)
	if fix.Changes() {
		w.Identity = nil
	}
	return reveal(cmp.Or(fix.Record, r.Record), w.Hidden), w.Identity, err
}

func (s Store) decrypt(r audit.Reject) (w replayData, err error) {
	if len(r.Encrypted) == 0 {
		return w, nil
	}
	keyring, err := s.Keyring()
	if err != nil {
		return w, err
	}
	aead, err := keyring.RejectCipher()
	if err != nil {
		return w, err
	}
	plain, err := aead.Open(nil, nil, r.Encrypted, []byte(r.ID))
	if err != nil {
		return w, audit.Errorf(audit.Conflict, "reject_altered", "reject %s was altered, or set aside under another installation's keyring", r.ID)
	}
	return w, json.Unmarshal(plain, &w)
}

const codeNotFound = "reject_not_found"

// NotFound is the answer for an id that names no reject which the caller may see.
func NotFound(id string) error {
	return audit.Errorf(audit.NotFound, codeNotFound, "there is no reject %.100q", id).WithHint("it may have been replayed or dropped; list the rejects again")
}

// Get returns one reject.
func (s Store) Get(ctx context.Context, id string) (audit.Reject, error) {
	if !idForm.MatchString(id) {
		return audit.Reject{}, NotFound(id)
	}
	body, _, err := s.Archive.Open(ctx, keyOf(id), "", 0)
	if errors.Is(err, audit.ErrNoObject) {
		return audit.Reject{}, NotFound(id)
	}
	var in stored
	if err == nil {
		defer body.Close()
		err = json.NewDecoder(body).Decode(&in)
	}
	if err != nil {
		return audit.Reject{}, fmt.Errorf("read reject %s: %w", id, err)
	}
	in.ID, in.Reject.Encrypted = id, in.Encrypted
	if in.Tenant = ""; strings.Contains(id, ".") {
		in.Tenant, _, _ = strings.Cut(id, ".")
	}
	return in.Reject, nil
}

// objects yields one version of each object under a prefix.
func (s Store) objects(ctx context.Context, prefix string) iter.Seq2[audit.Object, error] {
	return func(yield func(audit.Object, error) bool) {
		last := ""
		for object, err := range s.Archive.List(ctx, prefix) {
			if err != nil {
				yield(object, fmt.Errorf("list rejects: %w", err))
				return
			}
			if object.Key != last && !yield(object, nil) {
				return
			}
			last = object.Key
		}
	}
}

// OfStreams yields the rejects of every stream. For one that cannot be read it yields the error and continues.
func (s Store) OfStreams(ctx context.Context) iter.Seq2[audit.Reject, error] {
	return func(yield func(audit.Reject, error) bool) {
		for object, err := range s.objects(ctx, prefix) {
			if strings.Contains(strings.TrimPrefix(object.Key, prefix), "/") { // a tenant's
				continue
			}
			var r audit.Reject
			if err == nil {
				r, err = s.Get(ctx, idOf(object.Key))
			}
			if audit.CodeOf(err) != codeNotFound && !yield(r, err) {
				return
			}
		}
	}
}

// Drop deletes a reject permanently.
func (s Store) Drop(ctx context.Context, r audit.Reject) error {
	if err := s.Archive.Delete(ctx, keyOf(r.ID)); err != nil {
		return fmt.Errorf("delete reject %s: %w", r.ID, err)
	}
	return nil
}
