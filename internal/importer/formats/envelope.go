package formats

import (
	"slices"

	"github.com/tidwall/gjson"
)

// FindRecords tells an envelope, such as {"Records":[…]}, from a record. It returns
// the offset just inside an envelope's array of records, or 0 for any other
// object. The object may be incomplete.
func (c *Converter) FindRecords(raw []byte) (start int) {
	outer, empty := Value{kind: object}, false
	gjson.ParseBytes(raw).ForEach(func(name, member gjson.Result) bool {
		if start == 0 && member.IsArray() && c.holdsRecords(name.Str, member) {
			start, empty = member.Index+1, !member.Get("0").Exists()
		} else if v, err := build(member, 0); err == nil {
			v.name = name.Str
			outer.members = append(outer.members, v)
		}
		return true
	})
	if start == 0 || c.Recognises(&outer) {
		return 0
	}
	// Entering an empty array would make a faulty record vanish unreported.
	if found := findColumns(&outer); empty && (found[fieldTime] != nil || found[fieldAction] != nil || len(outer.members) > 3) {
		return 0
	}
	return start
}

func (c *Converter) holdsRecords(name string, list gjson.Result) bool {
	first := list.Get("0")
	if slices.Contains([]string{"records", "events", "items", "value", "data", "results", "entries", "logs"}, foldName(name)) {
		return !first.Exists() || first.IsObject()
	}
	v, err := build(first, 0)
	return err == nil && v.kind == object && c.Recognises(&v)
}
