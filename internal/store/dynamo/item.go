package dynamo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
)

// An item has these attributes, and one for each of audit.TextColumns that is not empty.
const (
	attrSession    = "SessionKey"
	attrEvent      = "EventKey"
	attrDate       = "CreatedAtDate"
	attrOrder      = "OrderKey"
	attrExpires    = "Expires"
	attrCommitment = "commitment"
	attrSalt       = "salt"
	attrDetails    = "details"
	// These hold the name of an object in the archive.
	attrDetailsObject = "details_object"
	attrTextsObject   = "texts_object"
	// attrFence marks a fence (see recoverOne), and is its only attribute besides the key.
	attrFence = "Fence"
)

const (
	// maxItemBytes leaves room below 4 KB for what DynamoDB adds to an item.
	maxItemBytes = 3900
	// shortText is the length up to which a text is always in its item.
	shortText = 200
	// maxObjectBytes exceeds the size of the largest event, even after masking has lengthened it.
	maxObjectBytes = 16 * audit.MaxEventBytes
)

type item map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func blob(b []byte) types.AttributeValue { return &types.AttributeValueMemberB{Value: b} }
func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func (it item) text(name string) string {
	if v, ok := it[name].(*types.AttributeValueMemberS); ok {
		return v.Value
	}
	return ""
}

func (it item) blob(name string) []byte {
	if v, ok := it[name].(*types.AttributeValueMemberB); ok {
		return v.Value
	}
	return nil
}

func (it item) key() item { return item{attrSession: it[attrSession], attrEvent: it[attrEvent]} }

// size returns the item's size as DynamoDB counts it, taking each number at its maximum size.
func (it item) size() (n int) {
	for name := range it {
		n += len(name) + len(it.text(name)) + len(it.blob(name))
		if _, ok := it[name].(*types.AttributeValueMemberN); ok {
			n += 21
		}
	}
	return n
}

// newItem returns an event's item, and the objects that hold what does not fit:
// first its details, and then its long texts.
func newItem(tenant string, e *audit.Event, w write, a admission) (it item, objects []object) {
	it = tableKey(tenant, w)
	it[attrDate] = text(dateKey(tenant, e.Time.Day(), shardOf(w.Address, a.Shards)))
	it[attrOrder] = text(orderKey(e.Key))
	it[attrCommitment], it[attrSalt] = blob(e.Commitment[:]), blob(e.Salt[:])
	if expires, ok := a.Expires[e.Time.Day()]; ok {
		it[attrExpires] = number(expires.UTC().Unix())
	}
	columns := audit.TextColumns()
	for i, value := range e.Texts() {
		if *value != "" {
			it[columns[i]] = text(*value)
		}
	}
	moveOut := func(attr string, content []byte) {
		sum := sha256.Sum256(content)
		name := append(sum[:], objectOwner(e.Time, identityIn(it))...)
		it[attr], objects = blob(name), append(objects, object{name, content})
	}
	if len(e.Details) > 0 {
		if it[attrDetails] = blob(e.Details); it.size() > maxItemBytes {
			delete(it, attrDetails)
			moveOut(attrDetailsObject, e.Details)
		}
	}
	if it.size() > maxItemBytes {
		for i, value := range e.Texts() {
			if len(*value) > shortText {
				delete(it, columns[i])
			}
		}
		moveOut(attrTextsObject, textsObject(e))
	}
	return it, objects
}

func textsObject(e *audit.Event) (texts []byte) {
	for _, value := range e.Texts() {
		texts = append(binary.AppendUvarint(texts, uint64(len(*value))), *value...)
	}
	return texts
}

// objectPrefix holds a day's objects, so that they are purged with it.
func objectPrefix(tenant string, day audit.Day) string {
	return fmt.Sprintf("events/%s/%s/", audit.TenantFolder(tenant), day)
}

// object is a part of an event that does not fit into its item. Its name is the content's SHA-256, and then its objectOwner.
// So a resend adds no object, and an erasure takes none from another event. Release 1 named an object by the SHA-256 alone.
type object struct{ name, content []byte }

// objectOwner stands for an event by its time and the identityIn its item, both of which its erasure keeps.
func objectOwner(at audit.Micros, identity []byte) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(at)), identity...)
}

func objectKey(tenant string, day audit.Day, name []byte) string {
	return fmt.Sprintf("%s%x", objectPrefix(tenant, day), name)
}

// row is an item whose key has been read.
type row struct {
	audit.Key
	item item
}

func rowsOf(items []map[string]types.AttributeValue) ([]row, error) {
	rows := make([]row, len(items))
	for i, it := range items {
		k, err := parseOrderKey(item(it).text(attrOrder))
		if err != nil {
			return nil, err
		}
		rows[i] = row{k, it}
	}
	return rows, nil
}

var errLostObject = errors.New("the archive has lost or changed a part of an event; run `exhibit ledger check`")

// load reads a row into e. After errLostObject, e lacks only what could not be read from the archive.
func (s *Store) load(ctx context.Context, tenant string, details bool, r row, e *audit.Event) error {
	*e = audit.Event{Key: r.Key}
	copy(e.Commitment[:], r.item.blob(attrCommitment))
	columns := audit.TextColumns()
	for i, value := range e.Texts() {
		*value = r.item.text(columns[i])
	}
	if name := r.item.blob(attrTextsObject); name != nil {
		texts, err := s.readObject(ctx, tenant, r.Time.Day(), name)
		if err != nil {
			e.TextsLost = errors.Is(err, errLostObject)
			return err
		}
		for _, value := range e.Texts() {
			length, n := binary.Uvarint(texts)
			if n <= 0 || length > uint64(len(texts)-n) {
				return errLostObject
			}
			// A text in the item takes precedence, since that is what filters see.
			if *value == "" {
				*value = string(texts[n:][:length])
			}
			texts = texts[n:][length:]
		}
	}
	if !details {
		return nil
	}
	copy(e.Salt[:], r.item.blob(attrSalt))
	e.Details = r.item.blob(attrDetails)
	var err error
	if name := r.item.blob(attrDetailsObject); name != nil {
		e.Details, err = s.readObject(ctx, tenant, r.Time.Day(), name)
	}
	return err
}

func (s *Store) writeObject(ctx context.Context, tenant string, day audit.Day, o object) error {
	if _, err := s.Archive.Put(ctx, objectKey(tenant, day, o.name), bytes.NewReader(o.content), int64(len(o.content))); err != nil {
		return fmt.Errorf("%w: %w", unavailable("the archive failed to store part of a large event"), err)
	}
	return nil
}

func (s *Store) readObject(ctx context.Context, tenant string, day audit.Day, name []byte) ([]byte, error) {
	body, _, err := s.Archive.Open(ctx, objectKey(tenant, day, name), "", 0)
	if errors.Is(err, audit.ErrNoObject) {
		return nil, errLostObject
	}
	var content []byte
	if err == nil {
		defer body.Close()
		content, err = io.ReadAll(io.LimitReader(body, maxObjectBytes))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", unavailable("the archive failed to return part of a large event"), err)
	}
	if sum := sha256.Sum256(content); !bytes.HasPrefix(name, sum[:]) {
		return nil, errLostObject
	}
	return content, nil
}
