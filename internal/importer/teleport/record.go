package teleport

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Record is one item's event.
type Record struct {
	// Key names the item in its table: "session/index".
	Key string
	// JSON is the same bytes each time that the item is read. In a damaged item
	// it may be anything.
	JSON []byte
}

func recordOf(it item) Record {
	r := Record{Key: scalar(it[attrSession]) + "/" + scalar(it[attrIndex]), JSON: []byte(scalar(it[attrJSON]))}
	if fields, ok := it[attrMap].(*types.AttributeValueMemberM); ok && len(fields.Value) > 0 {
		r.JSON = toJSON(fields)
	}
	// The item repeats the event's time and type, which are used if the event lacks them.
	var members map[string]json.RawMessage
	if json.Unmarshal(r.JSON, &members) != nil || members == nil || members["time"] != nil && members["event"] != nil {
		return r
	}
	if created, ok := createdAt(it); ok && members["time"] == nil {
		members["time"] = encode(created.Format(time.RFC3339))
	}
	if members["event"] == nil {
		members["event"] = encode(scalar(it[attrType]))
	}
	r.JSON = encode(members)
	return r
}

func createdAt(it item) (time.Time, bool) {
	n, ok := it[attrCreated].(*types.AttributeValueMemberN)
	if !ok {
		return time.Time{}, false
	}
	seconds, err := strconv.ParseInt(n.Value, 10, 64)
	at := time.Unix(seconds, 0).UTC()
	return at, err == nil && at.Year() >= 1 && at.Year() <= 9999
}

// toJSON keeps every digit of a number, and sorts the members of a map.
func toJSON(v types.AttributeValue) json.RawMessage {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return encode(v.Value)
	case *types.AttributeValueMemberN:
		return numberJSON(v.Value)
	case *types.AttributeValueMemberBOOL:
		return encode(v.Value)
	case *types.AttributeValueMemberB:
		return encode(v.Value)
	case *types.AttributeValueMemberL:
		return list(v.Value, toJSON)
	case *types.AttributeValueMemberSS:
		return set(v.Value, encode)
	case *types.AttributeValueMemberNS:
		return set(v.Value, numberJSON)
	case *types.AttributeValueMemberBS:
		return set(v.Value, encode)
	case *types.AttributeValueMemberM:
		members := make(map[string]json.RawMessage, len(v.Value))
		for name, member := range v.Value {
			members[name] = toJSON(member)
		}
		return encode(members)
	}
	return json.RawMessage("null")
}

func numberJSON(digits string) json.RawMessage {
	if json.Valid([]byte(digits)) {
		return json.RawMessage(digits)
	}
	return encode(digits)
}

func list[T any](values []T, each func(T) json.RawMessage) json.RawMessage {
	elements := make([]json.RawMessage, len(values))
	for i, v := range values {
		elements[i] = each(v)
	}
	return encode(elements)
}

// set sorts, since DynamoDB keeps a set in no order.
func set[T any](values []T, each func(T) json.RawMessage) json.RawMessage {
	return list(slices.SortedFunc(slices.Values(values), func(a, b T) int { return bytes.Compare(each(a), each(b)) }), each)
}

func encode[T any](v T) json.RawMessage {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // strings, bytes, booleans and valid JSON cannot fail
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
