package verifycmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
	"exhibit/internal/version"
)

func hintLine(r *verifier.Refusal) string {
	if r.Hint == "" {
		return ""
	}
	return "hint: " + r.Hint + "\n"
}

// Footer ends every verdict in text, so that a saved report says which verifier gave it.
func Footer() string { return "\nChecked by " + version.Describe() + ".\n" }

func printRefusal(w io.Writer, r *verifier.Refusal) {
	fmt.Fprintf(w, "FAILED. Do not rely on this package.\n\n%s\n%s", r, hintLine(r))
}

func printReport(w io.Writer, r verifier.Report) {
	erased := r.Manifest.Erased
	switch {
	case !r.Trusted:
		fmt.Fprint(w, "NOT VERIFIED. The package agrees with itself, but anyone could have made it.\n"+
			"Get the sender's key file by another way than the package, and add --key KEYS.pem.\n")
	case erased > 0:
		fmt.Fprintf(w, "VERIFIED. The package is authentic and unchanged, but not complete: %s\n", evidence.DescribeErased(erased, false))
	case r.Completeness == audit.Proven:
		fmt.Fprint(w, "VERIFIED. The package is authentic, unchanged and complete.\n")
	case r.Completeness == audit.Attested:
		fmt.Fprint(w, "VERIFIED. The package is authentic and unchanged, and the ledger key attests that it has every match up to its cut-off.\n")
	default:
		fmt.Fprint(w, "VERIFIED. The package is authentic and unchanged. It has a filter, so it is not proven complete.\n")
	}
	printErased(w, r.Trusted, r.Completeness, erased, r.Erasures)
	if !r.Trusted {
		fmt.Fprint(w, "The package claims:\n")
	}
	printFacts(w, r)
	if r.Trusted {
		printList(w, "Proven", proven(r))
		printList(w, "Attested", attestedClaims(r))
		printList(w, "Not proven", unproven(r))
	}
	printList(w, "Take note", append(notes(r), otherParts(r)...))
}

// printScope starts the facts of one package, or of several that have m's log and filter.
func printScope(w io.Writer, m evidence.Manifest, r audit.Range, records int64) {
	fmt.Fprintf(w, `
  Log (tenant)   %s
  From           %s (included)
  To             %s (not included)
  Filter         %s
  Events         %d
`, audit.Quote(m.Tenant), r.From, r.To, evidence.DescribeFilter(m.Filter), records)
}

func printFacts(w io.Writer, r verifier.Report) {
	m := r.Manifest
	printScope(w, m, m.Range, m.RecordCount)
	fmt.Fprintf(w, `  Cut-off        %s
  Longest wait   %s between an event's arrival and its sealing
  Requested by   %s
  Reason         %s
  Export         %s
  Signed by      package key %s
  Sealed by      ledger key %s
`, r.Head.AsOf, r.LongestWait.Round(time.Millisecond),
		audit.Quote(m.RequestedBy), audit.Quote(m.Reason), audit.Quote(m.ExportID), ledger.KeyID(m.PublicKey), ledger.KeyID(r.Head.PublicKey))
	if m.ExhibitVersion != "" {
		fmt.Fprintf(w, "  Made with      Exhibit %s, says the sender\n", audit.Quote(m.ExhibitVersion))
	}
	if p := m.Options.Part; p != nil {
		fmt.Fprintf(w, "  Part           %s\n", p)
	}
}

func printList(w io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(w, "  - %s\n", strings.ReplaceAll(item, "\n", "\n    "))
	}
}
