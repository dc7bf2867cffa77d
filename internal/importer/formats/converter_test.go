package formats_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/importer/formats"
	"exhibit/internal/test"
)

// outcome is all that converting a log gave.
type outcome struct {
	format  string
	events  []audit.Submission
	rejects []error
}

// parse reads a log that is one JSON object, or CSV with a header.
func parse(log string) (records []*formats.Value, err error) {
	if strings.HasPrefix(log, "{") {
		record, err := formats.Parse(log)
		return []*formats.Value{record}, err
	}
	rows, err := csv.NewReader(strings.NewReader(log)).ReadAll()
	for i := 1; i < len(rows); i++ {
		names := strings.Split(strings.ToLower(strings.Join(rows[0], ",")), ",")
		records = append(records, formats.Row(names, rows[i]))
	}
	return records, err
}

func convert(t *testing.T, log string, s audit.Reading, mappings ...string) (o outcome) {
	t.Helper()
	s.Map = mappings
	c, err := formats.NewConverter(s)
	test.Must(t, err)
	records, err := parse(log)
	if err == nil {
		o.format, err = c.FindFormat(func(visit func(int, *formats.Value) bool) error {
			for i, record := range records {
				if !visit(i+1, record) {
					break
				}
			}
			return nil
		})
	}
	if err != nil {
		return outcome{rejects: []error{err}}
	}
	for _, record := range records {
		if event, err := c.Convert(record, nil); err != nil {
			o.rejects = append(o.rejects, err)
		} else {
			o.events = append(o.events, *event)
		}
	}
	return o
}

// convertAll is convert for a log in which nothing may be rejected.
func convertAll(t *testing.T, log string, s audit.Reading, mappings ...string) outcome {
	t.Helper()
	o := convert(t, log, s, mappings...)
	if o.rejects != nil {
		t.Fatalf("rejected: %v", o.rejects)
	}
	return o
}

func TestAmbiguousDateIsRejectedWhenNothingCanSettleIt(t *testing.T) {
	o := convert(t, "date,action\n03/04/2026,a\n", audit.Reading{})
	if o.events != nil || len(o.rejects) != 1 || !strings.Contains(o.rejects[0].Error(), "--date-order") {
		t.Errorf("got %v, rejects %v", o.events, o.rejects)
	}
}
