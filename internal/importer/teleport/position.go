package teleport

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"exhibit/internal/audit"
)

// Position is how far a table has been read. It is saved in the format of Teleport's checkpoints.
type Position struct {
	Date audit.Day
	// after is the last item read of that date; nil is before the first.
	after *indexKey
}

// indexKey holds an item's four key attributes.
type indexKey struct {
	SessionID     string
	EventIndex    int64
	CreatedAt     int64
	CreatedAtDate audit.Day
}

func (k *indexKey) item() item {
	return item{
		attrSession: text(k.SessionID), attrIndex: number(strconv.FormatInt(k.EventIndex, 10)),
		attrCreated: number(strconv.FormatInt(k.CreatedAt, 10)), attrDate: text(k.CreatedAtDate.String()),
	}
}

// parseKey reads the attributes that value gives by name.
func parseKey(value func(name string) string) (*indexKey, error) {
	k := &indexKey{SessionID: value(attrSession)}
	var errs [3]error
	k.EventIndex, errs[0] = strconv.ParseInt(value(attrIndex), 10, 64)
	k.CreatedAt, errs[1] = strconv.ParseInt(value(attrCreated), 10, 64)
	errs[2] = k.CreatedAtDate.UnmarshalText([]byte(value(attrDate)))
	if k.SessionID == "" || errors.Join(errs[:]...) != nil {
		return nil, fmt.Errorf("its iterator lacks one of %s, %s and %s as whole numbers, and %s", attrSession, attrIndex, attrCreated, attrDate)
	}
	return k, nil
}

// Iterator returns the position within its date, as Teleport writes it.
func (p Position) Iterator() string {
	if p.after == nil {
		return ""
	}
	return string(encode(p.after))
}

// ParsePosition reads a checkpoint {"date","iterator"}. The iterator is missing,
// a JSON string of the four key attributes, or an object of attribute values.
func ParsePosition(checkpoint []byte) (p Position, err error) {
	var c struct {
		Date     *audit.Day      `json:"date"`
		Iterator json.RawMessage `json:"iterator"`
	}
	if json.Unmarshal(checkpoint, &c) != nil || c.Date == nil {
		return p, errors.New(`it is not JSON with a "date" of the form yyyy-mm-dd`)
	}
	p.Date = *c.Date
	var inner string
	if json.Unmarshal(c.Iterator, &inner) == nil {
		c.Iterator = []byte(inner)
	}
	var attributes map[string]json.RawMessage
	if len(c.Iterator) > 0 && json.Unmarshal(c.Iterator, &attributes) != nil {
		return p, errors.New("its iterator is not an object, nor one in a string")
	}
	if len(attributes) == 0 {
		return p, nil
	}
	p.after, err = parseKey(func(name string) string {
		var plain string
		var legacy struct{ S, N string }
		switch value := attributes[name]; {
		case json.Unmarshal(value, &plain) == nil:
			return plain
		case json.Unmarshal(value, &legacy) == nil:
			return legacy.S + legacy.N
		default:
			return string(value) // a number, digit for digit
		}
	})
	if err == nil && p.after.CreatedAtDate != p.Date {
		// Reading an item again does no harm, but skipping one would lose it.
		p = Position{Date: min(p.Date, p.after.CreatedAtDate)}
	}
	return p, err
}
