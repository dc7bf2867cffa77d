package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// facts maps a subject, such as a flag, to statements about it, such as its
// default. As text, each subject is a line: "subject: statement; statement".
//
// A later release must keep every subject and statement, and may add more. For
// a restriction it is the reverse: it may be dropped, but not added to a
// subject that was released without it.
type facts map[string][]string

// The restrictions.
const (
	requires  = "requires "
	mayBeNull = "may be null"
)

func isRestriction(statement string) bool {
	return strings.HasPrefix(statement, requires) || statement == mayBeNull
}

func (f facts) add(subject string, statements ...string) {
	all := slices.Concat(f[subject], statements)
	slices.Sort(all)
	f[subject] = slices.Compact(all)
}

func (f facts) String() string {
	var text strings.Builder
	for _, subject := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&text, "%s: %s\n", subject, strings.Join(f[subject], "; "))
	}
	return text.String()
}

func parseFacts(text string) facts {
	f := facts{}
	for line := range strings.Lines(text) {
		subject, statements, _ := strings.Cut(strings.TrimSpace(line), ": ")
		f.add(subject, strings.Split(statements, "; ")...)
	}
	return f
}

// brokenBy lists the released facts that today's do not keep. It leaves out
// the parts of a subject that is gone, such as the fields of a route.
func (f facts) brokenBy(today facts) (breaks []string) {
	var gone []string
	for _, subject := range slices.Sorted(maps.Keys(f)) {
		now, ok := today[subject]
		if !ok {
			if !slices.ContainsFunc(gone, func(whole string) bool { return isPartOf(subject, whole) }) {
				gone, breaks = append(gone, subject), append(breaks, subject+" is gone")
			}
			continue
		}
		for _, s := range f[subject] {
			if !isRestriction(s) && !slices.Contains(now, s) {
				breaks = append(breaks, fmt.Sprintf("%s has lost [%s], and is now [%s]", subject, s, strings.Join(now, "; ")))
			}
		}
		for _, s := range now {
			if isRestriction(s) && !slices.Contains(f[subject], s) {
				breaks = append(breaks, subject+" now "+s)
			}
		}
	}
	return breaks
}

func isPartOf(subject, whole string) bool {
	rest, ok := strings.CutPrefix(subject, whole)
	return ok && strings.IndexAny(rest, " .[") == 0
}

func TestOnlyAdditionsAndDroppedRestrictionsAreCompatible(t *testing.T) {
	const released = "run: command; requires --from\nrun --to: default now\nrunner: command\n"
	for today, want := range map[string][]string{
		released: nil,
		released + "run: alias go\nstop: requires --id":        nil,
		"run: command\nrun --to: default now\nrunner: command": nil,
		released + "run: requires --to":                        {"run now requires --to"},
		released + "run --to: may be null":                     {"run --to now may be null"},
		strings.Replace(released, "now", "never", 1):           {"run --to has lost [default now], and is now [default never]"},
		"": {"run is gone", "runner is gone"},
	} {
		if got := parseFacts(released).brokenBy(parseFacts(today)); !slices.Equal(got, want) {
			t.Errorf("%q breaks %q, want %q", today, got, want)
		}
	}
}
