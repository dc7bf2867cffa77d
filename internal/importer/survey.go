package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
)

// maxUnrecognised is how many records may come before the first of a known format.
const maxUnrecognised = 1000

// survey reads the file from its start for as long as visit returns true.
func (f *file) survey(ctx context.Context, visit func(record) bool) error {
	records, _, err := openRecords(f.source.fromStart(), f.options, f.isRecord)
	for err == nil {
		var rec record
		if rec, err = records.next(); err == nil && !visit(rec) {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) || (records != nil && f.format != nil) {
		return nil // the import will meet the damage itself, after the records before it
	}
	return err
}

func (f *file) isRecord(v *value) bool { return f.options.detect(v) != nil }

// findFormat takes the format from the first record that has one, and checks
// that the file has every column that --map names.
func (f *file) findFormat(ctx context.Context) error {
	var names []string
	var broken *record
	count, unseen := 0, f.options.columns()
	err := f.survey(ctx, func(rec record) bool {
		count++
		if rec.err != nil {
			if broken == nil {
				broken = &rec
			}
			return f.format != nil || count < maxUnrecognised
		}
		if names == nil {
			for _, m := range rec.value.members {
				names = append(names, m.name)
			}
		}
		if f.format == nil {
			f.format = f.options.detect(rec.value)
		}
		inner := rec.value
		if f.format != nil {
			inner, _ = f.format.unwrap(inner) // the import reports a wrapper that is broken
		}
		unseen = slices.DeleteFunc(unseen, func(path string) bool { return rec.value.has(path) || inner.has(path) })
		return (f.format == nil && count < maxUnrecognised) || (f.format != nil && len(unseen) > 0)
	})
	switch {
	case err != nil:
		return err
	case names == nil && broken != nil: // each will be rejected, whatever the format
		return nil
	case names != nil && len(unseen) > 0:
		return noSuchColumn(unseen[0], names)
	case names != nil && f.format == nil:
		return unrecognised(names, f.options)
	}
	return nil
}

// findDateOrder learns from all of the file's dates which number is the day:
// 14/03/2026 anywhere in it settles 03/04/2026.
func (f *file) findDateOrder(ctx context.Context) error {
	possible, dotted := dayFirst|monthFirst|yearFirst, true
	var settledBy, conflict string
	// differ holds, for each set of orders, a date that they read differently.
	var differ [2 * yearFirst]string
	err := f.survey(ctx, func(rec record) bool {
		st, where, ok := f.openDate(rec)
		if !ok {
			return true
		}
		valid := st.validOrders()
		switch {
		case valid == 0: // it will be rejected
			return true
		case possible&valid == 0:
			conflict = where()
			return false
		case possible&valid != possible:
			possible, settledBy = possible&valid, where()
		}
		dotted = dotted && st.dotted
		for set := range differ {
			if differ[set] == "" && st.differs(dateOrder(set)) {
				differ[set] = where()
			}
		}
		return true
	})
	const mend = "say how they are written with --date-order dmy, mdy or ymd"
	switch {
	case err != nil:
		return err
	case conflict != "":
		return unreadable("its dates are not all written in one order: compare %s with %s", settledBy, conflict).WithHint(mend)
	case differ[possible] == "" && f.source.partial && possible&(possible-1) != 0:
		return unreadable("no date in the first 16 MiB shows which number is the day").WithHint(mend)
	case differ[possible] != "" && (!dotted || possible&dayFirst == 0):
		return unreadable("%s can be read in more than one way, and no other date settles it", differ[possible]).WithHint(mend)
	}
	f.times.order = 1 << bits.TrailingZeros8(uint8(possible)) // with dots, the day comes first
	return nil
}

// openDate returns a record's date if its spelling leaves the order open.
func (f *file) openDate(rec record) (st stamp, where func() string, ok bool) {
	if rec.err != nil {
		return st, nil, false
	}
	d, err := f.options.draft(f.format, rec.value)
	if err != nil {
		return st, nil, false
	}
	st, err = splitStamp(d.text[fieldTime])
	return st, func() string { return fmt.Sprintf("%q on line %d", d.text[fieldTime], rec.line) }, err == nil && st.order == 0
}

func (st *stamp) validOrders() (valid dateOrder) {
	for order := dayFirst; order <= yearFirst; order <<= 1 {
		if _, ok := st.day(order); ok {
			valid |= order
		}
	}
	return valid
}

// differs reports whether two orders of the set give different days.
func (st *stamp) differs(set dateOrder) bool {
	var days []int64
	for order := dayFirst; order <= yearFirst; order <<= 1 {
		if day, ok := st.day(order); ok && set&order != 0 {
			days = appendNew(days, day.Unix())
		}
	}
	return len(days) > 1
}
