package stream

import (
	"encoding/binary"
	"time"

	"exhibit/internal/stream/influx"
)

// Means cannot be averaged, so each is written with its sum and count.
const (
	suffixSum   = "_sum"
	suffixCount = "_count"
)

// cell merges the points that share a series, a window and a set of fields. So if InfluxDB refuses a
// cell, it would have refused each of its points.
type cell struct {
	items []*item
	// at is the start of the window plus the first point's number in nanoseconds. InfluxDB overwrites by
	// timestamp, so a retry that starts a cell with the same point replaces this one.
	at     time.Time
	latest *point
	values []float64 // the sum, minimum or maximum of each field
}

// merger merges points into cells.
type merger struct {
	window time.Duration
	cells  []*cell
	index  map[string]*cell
	key    []byte
}

// begin starts a new part: points added from now on are not merged with earlier ones.
func (m *merger) begin() { m.index = map[string]*cell{} }

// add merges a point. Points come in the order of the shard.
func (m *merger) add(it *item, number uint64) {
	p := it.point
	start := p.Time.Truncate(m.window)
	m.key = appendCellKey(m.key[:0], p, start)
	c, merged := m.index[string(m.key)]
	if !merged {
		c = &cell{at: start.Add(time.Duration(number % uint64(m.window))), latest: p, values: make([]float64, len(p.Fields))}
		m.index[string(m.key)], m.cells = c, append(m.cells, c)
	}
	c.items = append(c.items, it)
	if !p.Time.Before(c.latest.Time) {
		c.latest = p
	}
	for i, f := range p.Fields {
		switch v, _ := f.Value.(float64); {
		case !merged:
			c.values[i] = v
		case p.rules[i] == ruleMin:
			c.values[i] = min(c.values[i], v)
		case p.rules[i] == ruleMax:
			c.values[i] = max(c.values[i], v)
		default:
			c.values[i] += v
		}
	}
}

// appendCellKey prefixes each string with its length, so that different points cannot share a key.
func appendCellKey(b []byte, p *point, window time.Time) []byte {
	b = appendText(binary.AppendVarint(b, window.UnixNano()), p.Measurement)
	b = binary.AppendUvarint(b, uint64(len(p.Tags)))
	for _, t := range p.Tags {
		b = appendText(appendText(b, t.Key), t.Value)
	}
	for i, f := range p.Fields {
		kind := byte('c')
		if p.rules[i] != ruleCount {
			kind = typeTag(f)
		}
		b = append(appendText(b, f.Key), kind)
	}
	return b
}

func typeTag(f influx.Field) byte {
	switch f.Value.(type) {
	case float64:
		return 'f'
	case string:
		return 's'
	}
	return 'b'
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// lastValues returns the fields whose rule is last, at the time they were measured.
func (c *cell) lastValues() influx.Point {
	line := c.latest.Point
	line.Fields = nil
	for i, f := range c.latest.Fields {
		if c.latest.rules[i] == ruleLast {
			line.Fields = append(line.Fields, f)
		}
	}
	return line
}

// totals returns the other fields.
func (c *cell) totals() influx.Point {
	line := influx.Point{Measurement: c.latest.Measurement, Tags: c.latest.Tags, Time: c.at}
	add := func(key string, value float64) {
		line.Fields = append(line.Fields, influx.Field{Key: key, Value: value})
	}
	count := float64(len(c.items))
	for i, f := range c.latest.Fields {
		switch c.latest.rules[i] {
		case ruleSum, ruleMin, ruleMax:
			add(f.Key, c.values[i])
		case ruleCount:
			add(f.Key, count)
		case ruleMean:
			add(f.Key, c.values[i]/count)
			add(f.Key+suffixSum, c.values[i])
			add(f.Key+suffixCount, count)
		}
	}
	return line
}
