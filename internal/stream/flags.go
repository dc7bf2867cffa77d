package stream

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
)

// Flags are the settings that the consumer and the Lambda function share.
type Flags struct {
	Tenants []string `group:"Stream" name:"stream-tenants" placeholder:"NAME" help:"The tenants that the stream may write to. Default: all."`

	FieldRules []string      `group:"Points" placeholder:"FIELD=RULE" help:"How a field, or MEASUREMENT.FIELD, is merged: last (the default), sum, min, max, mean or count."`
	DropTags   []string      `group:"Points" placeholder:"TAG" help:"Tags to drop before merging, such as pod."`
	KeepTags   []string      `group:"Points" placeholder:"TAG" help:"The only tags to keep."`
	Window     time.Duration `group:"Points" name:"merge-window" default:"1m" help:"Points are merged only within one such span of their timestamps."`
	Remember   time.Duration `group:"Points" name:"replay-memory" default:"48h" help:"How long Postgres remembers which points are counted. Keep it above the stream's retention."`

	FlushSize    int           `group:"Stream" default:"10000" help:"Flush a shard's buffer at this many records."`
	FlushTimeout time.Duration `group:"Stream" default:"30s" help:"Give up on a flush after this long, and try it again."`
}

// Check refuses invalid or contradictory settings.
func (f Flags) Check() error {
	for _, tenant := range f.Tenants {
		if !audit.ValidTenantName(tenant) {
			return fmt.Errorf("--stream-tenants: %.80q is not a tenant that a client may write to", tenant)
		}
	}
	switch {
	case len(f.DropTags) > 0 && len(f.KeepTags) > 0:
		return errors.New("--drop-tags and --keep-tags contradict each other; give one of them")
	case f.Window < time.Second || 24*time.Hour%f.Window != 0:
		return errors.New("--merge-window must be at least 1s and divide a day, such as 10s, 1m or 1h")
	case f.FlushSize < 1 || f.FlushSize > 100_000:
		return errors.New("--flush-size must be from 1 to 100000")
	case f.FlushTimeout <= 0 || f.Remember <= 0:
		return errors.New("--flush-timeout and --replay-memory must be longer than zero")
	}
	_, err := parseRules(f.FieldRules)
	return err
}

func (f Flags) keeps(tag string) bool {
	if len(f.KeepTags) > 0 {
		return slices.Contains(f.KeepTags, tag)
	}
	return !slices.Contains(f.DropTags, tag)
}

// rule says how the values of a field are merged.
type rule int

const (
	ruleLast rule = iota
	ruleSum
	ruleMin
	ruleMax
	ruleMean
	ruleCount
)

var ruleNames = []string{"last", "sum", "min", "max", "mean", "count"}

// rules maps "field" or "measurement.field" to its rule.
type rules map[string]rule

func parseRules(given []string) (rules, error) {
	parsed := rules{}
	for _, text := range given {
		cut := strings.LastIndexByte(text, '=')
		r := rule(slices.Index(ruleNames, text[cut+1:]))
		if cut < 1 || r < 0 {
			return nil, fmt.Errorf("--field-rules: %.80q must be FIELD=RULE, where RULE is one of %s", text, strings.Join(ruleNames, ", "))
		}
		if earlier, ok := parsed[text[:cut]]; ok && earlier != r {
			return nil, fmt.Errorf("--field-rules gives %.80q two rules", text[:cut])
		}
		parsed[text[:cut]] = r
	}
	return parsed, nil
}

func (r rules) of(measurement, field string) rule {
	if own, ok := r[measurement+"."+field]; ok {
		return own
	}
	return r[field]
}
