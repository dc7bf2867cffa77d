package importer

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Report says how a file was read.
type Report struct {
	Format  string
	Records int
	// SHA256 and Size are of the file as it is stored, packed or not. SHA256 is
	// empty unless the file was read to its end.
	SHA256 string
	Size   int64
	// First and Last are the earliest and the latest event's time.
	First, Last time.Time
	// Assumptions are what the file did not say and a person should check.
	Assumptions []string

	sources [fieldCount][]string
}

// Mapping says where one field's values came from.
type Mapping struct {
	Field string   `json:"field"`
	From  []string `json:"from"`
}

// Mappings lists the fields that had a source, each with its first few.
func (r *Report) Mappings() []Mapping {
	mappings := []Mapping{}
	for f, from := range r.sources {
		if from != nil {
			mappings = append(mappings, Mapping{fieldNames[f], from})
		}
	}
	return mappings
}

func (r *Report) noteEvent(d *draft, at time.Time) {
	const maxSources = 6
	if r.First.IsZero() || at.Before(r.First) {
		r.First = at
	}
	if at.After(r.Last) {
		r.Last = at
	}
	for f, from := range d.from {
		if from != "" && len(r.sources[f]) < maxSources && !slices.Contains(r.sources[f], from) {
			r.sources[f] = append(r.sources[f], from)
		}
	}
}

func (r *Report) noteAssumptions(times *timeReader, legacy bool) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			r.Assumptions = append(r.Assumptions, fmt.Sprintf(format, args...))
		}
	}
	note(times.zoneless > 0, "times without a zone were read in %s (--tz)", cmp.Or(times.zone, time.UTC))
	note(times.clockless > 0, "dates without a time of day were read as midnight (--map time=DATE+TIME)")
	note(times.ordered > 0, "dates were read as %s (--date-order)", times.order)
	note(times.serials > 0, "five-digit times were read as a spreadsheet's days since 1900")
	note(legacy, "text that is not UTF-8 was read as Windows-1252 (--encoding)")
}
