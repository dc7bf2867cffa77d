// Package anchor keeps copies of signed heads, called anchors, in the archive,
// where access to the database cannot change them. They reveal a rollback: a
// database that has been restored to an earlier state.
package anchor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// maxAnchorBytes has room for a head, and for a timestamp with its certificates.
const maxAnchorBytes = 64 << 10

// Store reads and writes anchors. It remembers the shared files that it has read, so keep
// one for the life of a process.
type Store struct {
	archive audit.Archive

	mu    sync.Mutex
	files map[fileID]heads
}

// NewStore returns the anchors of an archive.
func NewStore(archive audit.Archive) *Store { return &Store{archive: archive} }

func tenantFolder(tenant string) string { return "anchors/" + audit.TenantFolder(tenant) + "/" }

func hourlyFolder(tenant string) string { return tenantFolder(tenant) + "hourly/" }

// hourlyKey lacks the extension. It pads the sequence with zeros, so that keys sort by it.
func hourlyKey(tenant string, sequence int64) string {
	return fmt.Sprintf("%s%019d", hourlyFolder(tenant), sequence)
}

func (s *Store) put(ctx context.Context, key string, content []byte) (audit.Object, error) {
	return s.archive.Put(ctx, key, bytes.NewReader(content), int64(len(content)))
}

func (s *Store) content(ctx context.Context, key, version string, limit int64) ([]byte, error) {
	body, _, err := s.archive.Open(ctx, key, version, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, limit))
}

// WriteHourly stores a head among the hourly anchors, which are never deleted. If stamp
// is not nil, its RFC 3161 response is stored beside the head. If lockUntil is not
// zero, both are put under Object Lock until then.
func (s *Store) WriteHourly(ctx context.Context, h ledger.Head, stamp func(context.Context, []byte) ([]byte, error), lockUntil time.Time) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("keep head %d of %s: %w", h.Sequence, h.Tenant, err)
		}
	}()
	files := map[string][]byte{}
	if files[".json"], err = json.Marshal(h); err != nil {
		return err
	}
	if stamp != nil {
		if files[".tsr"], err = stamp(ctx, files[".json"]); err != nil {
			return err
		}
	}
	for extension, content := range files {
		object, err := s.put(ctx, hourlyKey(h.Tenant, h.Sequence)+extension, content)
		if err == nil && !lockUntil.IsZero() {
			err = s.archive.Lock(ctx, object, lockUntil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadStamped returns an hourly anchor as it was stamped, and the RFC 3161 response. It gives
// audit.ErrNoObject if the archive lacks either.
func (s *Store) ReadStamped(ctx context.Context, tenant string, sequence int64) (head, stamp []byte, err error) {
	key := hourlyKey(tenant, sequence)
	if head, err = s.content(ctx, key+".json", "", maxAnchorBytes); err == nil {
		stamp, err = s.content(ctx, key+".tsr", "", maxAnchorBytes)
	}
	return head, stamp, err
}

// Newest returns the tenant's newest anchor of any kind, or nil if it has none.
func (s *Store) Newest(ctx context.Context, tenant string) (*ledger.Head, error) {
	recent, err := s.Recent(ctx)
	if err != nil {
		return nil, err
	}
	return s.NewestSince(ctx, tenant, recent.Of(tenant))
}

// NewestSince returns known, unless the tenant's own folder has a later anchor. The hourly ones
// there may be locked, and so survive an attacker who deletes the shared files. If known is
// nil it also looks in the folder "recent", where release 1 wrote each head.
func (s *Store) NewestSince(ctx context.Context, tenant string, known *ledger.Head) (*ledger.Head, error) {
	folder, after := tenantFolder(tenant), ""
	if known != nil {
		folder, after = hourlyFolder(tenant), hourlyKey(tenant, known.Sequence)+".tsr"
	}
	var last audit.Object
	for o, err := range s.archive.ListAfter(ctx, folder, after) {
		if err != nil {
			return nil, fmt.Errorf("list the anchors of %s: %w", tenant, err)
		}
		if strings.HasSuffix(o.Key, ".json") && (last.Key == "" || path.Base(o.Key) >= path.Base(last.Key)) {
			last = o
		}
	}
	if last.Key == "" {
		return known, nil
	}
	var head ledger.Head
	content, err := s.content(ctx, last.Key, last.Version, maxAnchorBytes)
	if err == nil {
		err = json.Unmarshal(content, &head)
	}
	if err != nil {
		return nil, fmt.Errorf("read the newest anchor of %s: %w", tenant, err)
	}
	return Newer(known, &head), nil
}

// Newer returns the later of two anchors of a tenant, either of which may be nil. Two heads share a
// sequence only after a rollback. Then it returns the one signed first, which the database lacks.
func Newer(a, b *ledger.Head) *ledger.Head {
	if a == nil || b != nil && (b.Sequence > a.Sequence || b.Sequence == a.Sequence && b.AsOf < a.AsOf) {
		return b
	}
	return a
}
