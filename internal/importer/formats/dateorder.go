package formats

import (
	"fmt"
	"math/bits"
)

// FindDateOrder learns from all of the log's dates which number is the day:
// 14/03/2026 anywhere in it settles 03/04/2026. partial says that scan covers
// only the first 16 MiB of the log.
func (c *Converter) FindDateOrder(scan Scan, partial bool) error {
	possible, dotted := dayFirst|monthFirst|yearFirst, true
	var settledBy, conflict string
	// differ holds, for each set of orders, a date that they read differently.
	var differ [2 * yearFirst]string
	// Damage is reported by the import itself, after the records before it.
	_ = scan(func(line int, record *Value) bool {
		st, where, ok := c.openDate(line, record)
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
	case conflict != "":
		return Unreadable("its dates are not all written in one order: compare %s with %s", settledBy, conflict).WithHint(mend)
	case differ[possible] == "" && partial && possible&(possible-1) != 0:
		return Unreadable("no date in the first 16 MiB shows which number is the day").WithHint(mend)
	case differ[possible] != "" && (!dotted || possible&dayFirst == 0):
		return Unreadable("%s can be read in more than one way, and no other date settles it", differ[possible]).WithHint(mend)
	}
	c.times.order = 1 << bits.TrailingZeros8(uint8(possible)) // with dots, the day comes first
	return nil
}

// openDate returns a record's date if its spelling leaves the order open.
func (c *Converter) openDate(line int, record *Value) (st stamp, where func() string, ok bool) {
	if record == nil {
		return st, nil, false
	}
	d, err := c.draft(c.current(), record)
	if err != nil {
		return st, nil, false
	}
	st, err = splitStamp(d.text[fieldTime])
	return st, func() string { return fmt.Sprintf("%q on line %d", d.text[fieldTime], line) }, err == nil && st.order == 0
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
