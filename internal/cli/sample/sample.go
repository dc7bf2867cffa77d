// Package sample generates audit events like those of a mid-sized web service,
// for the demo, tests and benchmarks. All names and addresses are made up.
package sample

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"

	"exhibit/internal/audit"
)

const (
	actors  = 5000
	targets = 50_000
	// sessionLength is how long an actor keeps one session and address.
	sessionLength audit.Micros = 4 * 60 * 60 * 1_000_000
)

// Events yields n events spread evenly over r, in order of time and in constant
// memory. The same arguments give the same events. Each has an id, and none
// holds a secret, so intake stores their text unchanged.
func Events(seed uint64, n int, r audit.Range) iter.Seq[audit.Submission] {
	return func(yield func(audit.Submission) bool) {
		g := generator{seed: seed, rng: rand.New(rand.NewPCG(seed, 0))}
		step := float64(r.To-r.From) / float64(n)
		for i := range n {
			at := r.From + audit.Micros((float64(i)+g.rng.Float64())*step)
			if !yield(g.event(min(at, r.To-1))) {
				return
			}
		}
	}
}

// Write writes events as JSON lines.
func Write(w io.Writer, events iter.Seq[audit.Submission]) error {
	out := bufio.NewWriterSize(w, 64<<10)
	enc := json.NewEncoder(out)
	for s := range events {
		if err := enc.Encode(&s); err != nil {
			return err
		}
	}
	return out.Flush()
}

type generator struct {
	seed uint64
	rng  *rand.Rand
}

// skewed returns a number below n; a few low ones are far more common than the rest.
func (g generator) skewed(n int) int {
	x := g.rng.Float64()
	return int(x * x * float64(n))
}

func (g generator) event(at audit.Micros) audit.Submission {
	actor, act := g.skewed(actors), actions[g.skewed(len(actions))]
	// What stays the same during a session comes from a generator seeded for that session.
	session := rand.NewPCG(g.seed, uint64(actor)<<32^uint64(at/sessionLength))
	session.Uint64()
	place := session.Uint64()
	a, b := g.rng.Uint64(), g.rng.Uint64()
	s := audit.Submission{
		Time:       at.UTC(),
		ID:         fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>52, b&(1<<48-1)),
		Actor:      teams[actor%len(teams)] + "-" + strconv.Itoa(actor/len(teams)+1) + "@example.com",
		Action:     act.name,
		Status:     audit.StatusSuccess,
		TargetType: act.target,
		TargetID:   act.target[:3] + "_" + strconv.Itoa(10_000+g.skewed(targets)),
		SessionID:  fmt.Sprintf("s_%016x", session.Uint64()),
		RequestID:  fmt.Sprintf("r_%016x", g.rng.Uint64()),
		SourceIP:   fmt.Sprintf("10.%d.%d.%d", actor>>8, actor&0xff, 1+place%4),
		UserAgent:  userAgents[actor%len(userAgents)],
		Details: fmt.Appendf(nil, `{"region":%q,"duration_ms":%d,%s}`,
			regions[actor%len(regions)], 2+g.skewed(900), act.details),
	}
	if act.ticketed {
		s.Reason = fmt.Sprintf("OPS-%d: %s", 1000+g.rng.IntN(9000), reasons[g.rng.IntN(len(reasons))])
	}
	if g.rng.IntN(100) < 4 {
		failure := failures[g.skewed(len(failures))]
		s.Status, s.ErrorCode, s.ErrorPreview = audit.StatusFailure, failure.code, failure.preview
	}
	return s
}
