package verifycmd

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
)

func printJoined(w io.Writer, j verifier.Joined, skipped []string) {
	first := j.Members[0]
	var unchecked []string
	for _, name := range skipped {
		unchecked = append(unchecked, name+" was not checked: it does not look like a package.")
	}
	if len(j.Faults) > 0 {
		fmt.Fprint(w, "FAILED. Each package is intact, but they do not join. Do not rely on them as a whole.\n\n")
		for _, fault := range j.Faults {
			fmt.Fprintf(w, "%s\n%s", fault, hintLine(fault))
		}
		printMembers(w, j.Members)
		printList(w, "Take note", unchecked)
		return
	}
	switch {
	case !first.Trusted:
		fmt.Fprint(w, "NOT VERIFIED. The packages agree with themselves and join, but anyone could have made them.\n"+
			"Get the sender's key file by another way than the packages, and add --key KEYS.pem.\n")
	case j.Erased > 0:
		fmt.Fprintf(w, "VERIFIED. The packages are authentic and unchanged, and join with no gap or overlap, but are not complete: %s\n", evidence.DescribeErased(j.Erased, false))
	case j.Completeness == audit.Proven:
		fmt.Fprint(w, "VERIFIED. The packages are authentic, unchanged and complete, and join with no gap or overlap.\n")
	case j.Completeness == audit.Attested:
		fmt.Fprint(w, "VERIFIED. The packages are authentic and unchanged, and join with no gap or overlap. The ledger key attests that each has every match up to its cut-off.\n")
	default:
		fmt.Fprint(w, "VERIFIED. The packages are authentic and unchanged, and join with no gap or overlap. They have a filter, so they are not proven complete.\n")
	}
	printErased(w, first.Trusted, j.Completeness, j.Erased, j.Erasures)
	if !first.Trusted {
		fmt.Fprint(w, "The packages claim:\n")
	}
	printScope(w, first.Manifest, j.Range, j.Records)
	fmt.Fprintf(w, "  Packages       %d\n", len(j.Members))
	printMembers(w, j.Members)
	if first.Trusted {
		printList(w, "Proven of them together", []string{"They are of one log and one filter, and each instant of the range lies in exactly one of them."})
		printList(w, "Proven of each", ofEach(j.Members, proven))
		printList(w, "Attested", ofEach(j.Members, attestedBriefly))
		printList(w, "Not proven", append(ofEach(j.Members, unproven), unprovenTogether(j.Members)...))
	}
	printList(w, "Take note", append(ofEach(j.Members, notes), unchecked...))
}

func printMembers(w io.Writer, members []verifier.Member) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\n  From\tTo\tEvents\tCut-off\tPart\tPackage\n")
	for _, m := range members {
		part := "-"
		if p := m.Manifest.Options.Part; p != nil {
			part = fmt.Sprintf("%d of %d", p.Number, p.Count)
		}
		fmt.Fprintf(table, "  %s\t%s\t%d\t%s\t%s\t%s\n", m.Manifest.From, m.Manifest.To, m.Manifest.RecordCount, m.Head.AsOf, part, audit.Escape(m.Path))
	}
	_ = table.Flush() // like every other write of the report
}

// ofEach lists once what holds for every package, and then the rest, each under its package's name.
func ofEach(members []verifier.Member, claims func(verifier.Report) []string) []string {
	counts := map[string]int{}
	for _, m := range members {
		for _, item := range claims(m.Report) {
			counts[item]++
		}
	}
	var shared, own []string
	for i, m := range members {
		for _, item := range claims(m.Report) {
			if counts[item] < len(members) {
				own = append(own, audit.Escape(m.Path)+": "+item)
			} else if i == 0 {
				shared = append(shared, item)
			}
		}
	}
	return append(shared, own...)
}

// attestedBriefly is attestedClaims without the counts, which differ from package to package.
func attestedBriefly(r verifier.Report) []string {
	items := attestedClaims(r)
	if len(items) == 0 {
		return nil
	}
	items[0] = "No matching event that was sealed by the package's cut-off is missing" + unlessErased(r) + ". The holder of the ledger key\n" +
		"examined every event of its range, and signed which of them match."
	return items
}

func unprovenTogether(members []verifier.Member) []string {
	if !slices.ContainsFunc(members, func(m verifier.Member) bool { return m.Head.Hash() != members[0].Head.Hash() }) {
		return nil
	}
	return []string{"That the packages show the log at one moment. Each has its own cut-off, so an event that was sealed after\n" +
		"the cut-off of the package for its time is in none of them, even if another package is newer."}
}

// otherParts tells whoever verifies one part of a split export by itself that there are more.
func otherParts(r verifier.Report) []string {
	p := r.Manifest.Options.Part
	if p == nil || p.Count == 1 {
		return nil
	}
	return []string{fmt.Sprintf("This is part %d of %d, and says nothing of the others. Verify all of them in one call to see that they join.", p.Number, p.Count)}
}
