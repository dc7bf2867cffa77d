package verifycmd

import (
	"fmt"
	"io"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
)

// printErased says when, by whom and why events were erased, as far as the packages show that.
func printErased(w io.Writer, trusted bool, c audit.Completeness, erased int64, erasures verifier.Erasures) {
	if erased == 0 {
		return
	}
	title := "Erased"
	if !trusted {
		title = "Said to be erased"
	}
	items := []string{evidence.DescribeErased(erased, true) + "\nA package without a filter says when, by whom and why."}
	if c == audit.Proven {
		items = describeErasures(erased, erasures)
	}
	printList(w, title, items)
	if !trusted {
		fmt.Fprintln(w) // the title of the facts follows
	}
}

func describeErasures(erased int64, erasures verifier.Erasures) (items []string) {
	for _, e := range erasures.List() {
		erased -= e.Events
		items = append(items, fmt.Sprintf("%s, at %s, requested by %s.\nReason: %s. Erasure %s.",
			evidence.CountEvents(e.Events), e.At, audit.Quote(e.RequestedBy), audit.Quote(e.Reason), audit.Quote(e.ID)))
	}
	if erased > 0 {
		items = append(items, fmt.Sprintf("%s besides. There are too many erasures to list; %s has them all.", evidence.CountEvents(erased), evidence.ErasuresName))
	}
	return items
}

// unlessErased qualifies a claim that no event is missing.
func unlessErased(r verifier.Report) string {
	if r.Manifest.Erased == 0 {
		return ""
	}
	return ", unless it was erased"
}
