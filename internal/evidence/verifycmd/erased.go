package verifycmd

import (
	"fmt"
	"io"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
)

// printErased says when, by whom and why the erased events of a range went, as far as its packages show that.
func printErased(w io.Writer, trusted bool, c audit.Completeness, erased int64, erasures verifier.Erasures) {
	if erased == 0 {
		return
	}
	title := "Erased"
	if !trusted {
		title = "Said to be erased"
	}
	if c != audit.Proven {
		printList(w, title, []string{evidence.DescribeErased(erased, true) + "\nA package without a filter says when, by whom and why."})
		return
	}
	var items []string
	for _, e := range erasures.List() {
		erased -= e.Events
		items = append(items, fmt.Sprintf("%s, at %s, requested by %s.\nReason: %s. Erasure %s.",
			evidence.CountEvents(e.Events), e.At, audit.Quote(e.RequestedBy), audit.Quote(e.Reason), audit.Quote(e.ID)))
	}
	if erased > 0 {
		items = append(items, fmt.Sprintf("%s besides. There are too many erasures to list; %s has them all.", evidence.CountEvents(erased), evidence.ErasuresName))
	}
	printList(w, title, items)
}

// unlessErased qualifies a claim that no event is missing.
func unlessErased(r verifier.Report) string {
	if r.Manifest.Erased == 0 {
		return ""
	}
	return ", unless it was erased"
}
