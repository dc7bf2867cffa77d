package evidencetest

import (
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
	"exhibit/internal/test"
)

func (p *Package) isCSV() bool { return p.Manifest.RecordsName() == evidence.CSVName }

// splitRows splits at line ends, since intake allows none inside a value.
func (p *Package) splitRows() []string {
	rows := slices.Collect(strings.Lines(string(p.Files[p.Manifest.RecordsName()])))
	if p.isCSV() {
		p.header, rows = rows[0], rows[1:]
	}
	return rows
}

// values reads a row with the standard library's parsers.
func (p *Package) values(row string) map[string]string {
	values := map[string]string{}
	if p.isCSV() {
		table, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(p.header, "\uFEFF") + row)).ReadAll()
		test.Must(p.t, err)
		for i, name := range table[0] {
			values[name] = strings.ReplaceAll(";"+table[1][i], ";'", ";")[1:]
		}
		return values
	}
	var members map[string]json.RawMessage
	test.Must(p.t, json.Unmarshal([]byte(row), &members))
	for name, raw := range members {
		value := string(raw)
		if name != "details" && raw[0] == '"' {
			test.Must(p.t, json.Unmarshal(raw, &value))
		}
		values[name] = value
	}
	return values
}

func (p *Package) parse(row string) (e audit.Event, segment uint64) {
	values := p.values(row)
	number := func(name string) uint64 {
		n, err := strconv.ParseUint(values[name], 10, 32)
		test.Must(p.t, err)
		return n
	}
	test.Must(p.t, e.Time.UnmarshalText([]byte(values["time"])))
	test.Must(p.t, e.ReceivedAt.UnmarshalText([]byte(values["received_at"])))
	for i, name := range audit.TextColumns() {
		*e.Texts()[i] = values[name]
	}
	_, err := hex.Decode(e.Commitment[:], []byte(values["commitment"]))
	test.Must(p.t, err)
	_, err = hex.Decode(e.Salt[:], []byte(values["salt"]))
	test.Must(p.t, err)
	e.Position, e.Details = uint32(number("position")), []byte(values["details"])
	return e, number("segment")
}

func (p *Package) leafOf(s Step) ledger.Leaf {
	e, _ := p.parse(s.Text)
	return ledger.LeafOf(p.Manifest.Tenant, &e)
}

func (p *Package) rootOf(steps []Step) ledger.Hash {
	tree := ledger.NewTree(0)
	for _, s := range steps {
		switch s.Kind {
		case Gap:
			test.Must(p.t, tree.Extend(tree.End()+s.Count, s.Nodes))
		case Segment:
			tree.Append(s.Record.Hash())
		case Neighbour, Erased:
			tree.Append(s.Leaf.Hash())
		case Row:
			tree.Append(p.leafOf(s).Hash())
		}
	}
	return tree.Root()
}

// place says where a row's step is.
type place struct{ day, step int }

func (p *Package) at(i place) *Step { return &p.Shown[i.day].Leaves[i.step] }

func (p *Package) places(kind byte) []place {
	var places []place
	for day := range p.Shown {
		for step, s := range p.Shown[day].Leaves {
			if s.Kind == kind {
				places = append(places, place{day, step})
			}
		}
	}
	return places
}

// Events returns what the rows say.
func (p *Package) Events() []audit.Event {
	var events []audit.Event
	for _, i := range p.places(Row) {
		e, _ := p.parse(p.at(i).Text)
		events = append(events, e)
	}
	return events
}
