package verifycmd

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
)

// The functions here put a report's claims into words. Each item says what it rests on, and may have several lines.

func proven(r verifier.Report) []string {
	m := r.Manifest
	items := []string{
		"The holder of the package key issued this package, for this log, range, filter and requester.",
		"Every event is as it was when the ledger key sealed it. None is repeated, or outside the range or filter.",
	}
	if m.Options.IncludeDetails {
		items = append(items, "So are the details of every event.")
	}
	if m.Options.Format == audit.FormatXLSX {
		items = append(items, evidence.WorkbookName+" shows these events, cell for cell, and no others.")
	}
	if r.Completeness == audit.Proven {
		items = append(items, "No event of the range that the ledger key had sealed by the cut-off is missing"+unlessErased(r)+".")
	}
	if r.Completeness == audit.Proven && m.Erased > 0 {
		items = append(items, "The ledger key signed the erasure of each erased event, with the time, requester and reason above.")
	}
	if s := r.Against; s != nil && s.Later == 0 {
		items = append(items, fmt.Sprintf("Every matching event of the sample, from %s to %s,\nis in the package: %d of the %d there that were sealed by the cut-off.",
			s.From, s.To, s.Matches, s.Examined))
	}
	if t := r.Timestamp; t != nil && t.Trusted {
		items = append(items, fmt.Sprintf("The package existed at %s, says the timestamp authority %s.", t.Time, audit.Quote(t.Authority)))
	}
	if w := r.Witness; r.Witnessed() {
		what := fmt.Sprintf("%d of %d events existed by", w.Records, m.RecordCount)
		if m.RecordCount == 0 {
			what = "The log was stamped at"
		}
		items = append(items, fmt.Sprintf("%s %s, %s the end of the range,\nsays the timestamp authority %s.\n"+
			"Since then, the range's days have only been added to.", what, w.Time, distance(w.Time, m.To), audit.Quote(w.Authority)))
	}
	if g := r.Since; g != nil && (g.Days > 0 || g.NotCompared == 0) {
		item := fmt.Sprintf("Since %s, the days that both cover (%d with events) were only added to.", g.CutOff, g.Days)
		if g.Added > g.LateArrivals {
			item += fmt.Sprintf("\nThe ledger counts %d late arrivals on those days, of which %d are in this package.", g.Added, g.LateArrivals)
		} else {
			item += fmt.Sprintf(" Late arrivals: %d.", g.LateArrivals)
		}
		items = append(items, item)
	}
	return items
}

// distance says how long before or after mark an instant is.
func distance(instant, mark audit.Micros) string {
	seconds, side := int64(instant-mark)/1e6, "after"
	if instant < mark {
		seconds, side = -seconds, "before"
	}
	switch {
	case seconds >= 2*86400:
		return fmt.Sprintf("%d days %s", seconds/86400, side)
	case seconds >= 2*3600:
		return fmt.Sprintf("%d hours %s", seconds/3600, side)
	case seconds >= 2*60:
		return fmt.Sprintf("%d minutes %s", seconds/60, side)
	}
	return "under 2 minutes " + side
}

func attestedClaims(r verifier.Report) []string {
	a := r.Attestation
	if a == nil {
		return nil
	}
	items := []string{fmt.Sprintf("No matching event that was sealed by the cut-off is missing%s. The holder of ledger key %s\n"+
		"examined all %d events of the range, and signed that exactly these %d match. Someone who can change the\n"+
		"database, or who holds only the package key, cannot leave one out.", unlessErased(r), ledger.KeyID(a.PublicKey), a.Examined, a.Matches.Count)}
	if s := r.Against; s != nil && s.Later > 0 {
		items = append(items, fmt.Sprintf("The sample, from %s to %s, agrees with the package,\n"+
			"but for events that the ledger key says were sealed after the cut-off. See the note below.", s.From, s.To))
	}
	return items
}

func unproven(r verifier.Report) []string {
	var items []string
	m, whoseWord := r.Manifest, "the sender's word"
	switch s := r.Against; {
	case r.Completeness == audit.NotShown:
		items = append(items, "That every event which matches the filter is here. That is the sender's word.\nA package of version 2 has an attestation for it.")
	case r.Completeness == audit.Proven:
	case s == nil:
		items = append(items, "That the holder of the ledger key attested truly. To test that, pick any part of the range, ask for a\n"+
			"package of it without a filter, and add --against SAMPLE.zip.")
	case s.Range != m.Range || s.Later > 0:
		items = append(items, "That the holder of the ledger key attested truly, beyond what the sample confirms.")
	}
	if r.Attestation != nil {
		whoseWord = "attested by the ledger key"
	}
	if m.Filter.ReadsDetails() && !m.Options.IncludeDetails {
		items = append(items, "That the events match the query's terms on details, which the package leaves out. That is "+whoseWord+".")
	}
	if m.Erased > 0 {
		items = append(items, "What the erased events said, or that there was a good reason to erase them.")
	}
	if m.Options.IncludeAddresses {
		items = append(items, "That "+evidence.AddressesName+" is right. That is the sender's word.")
	}
	if m.Options.Format == audit.FormatXLSX && m.TZ != "UTC" {
		items = append(items, "That the offsets of the workbook's local times are those of "+audit.Quote(m.TZ)+".\n"+
			"Each local time, read with the offset that it shows, is the event's time.")
	}
	items = append(items, "That the events are true, or that every action was reported to the log.")
	return append(items, unprovenHistory(r)...)
}

func unprovenHistory(r verifier.Report) []string {
	var items []string
	switch g := r.Since; {
	case g == nil && r.Covers != nil:
		items = append(items, fmt.Sprintf("That the days of an earlier package (%s) are unchanged. Add --since with that package.", r.Covers))
	case g == nil:
		items = append(items, "That the holder of the ledger key did not rewrite the log. An earlier package shows that: see --since.")
	default:
		items = append(items, "That the holder of the ledger key did not rewrite the log before the earlier cut-off, or on other days.")
		if g.NotCompared > 0 {
			items = append(items, fmt.Sprintf("That the other days of what --since names (%d with events) are unchanged. They could not be compared.", g.NotCompared))
		}
	}
	switch w := r.Witness; {
	case w == nil:
		items = append(items, "That the events were not written afterwards. The package has no outsider's timestamp on the log itself.")
	case !w.Trusted:
		items = append(items, fmt.Sprintf("That %d of the events existed by %s: add --timestamp-roots with the root\ncertificate of the authority that it names, %s.", w.Records, w.Time, audit.Quote(w.Authority)))
	case !r.Witnessed():
		items = append(items, fmt.Sprintf("That the events were not written afterwards. None had been sealed when the log was stamped, at %s.", w.Time))
	case w.Records < r.Manifest.RecordCount:
		items = append(items, fmt.Sprintf("When the rest, %d of %d, were written: they were sealed after the stamped head.",
			r.Manifest.RecordCount-w.Records, r.Manifest.RecordCount))
	}
	if r.Witnessed() {
		items = append(items, "That the history which the authority stamped was the only one at that time.")
	}
	if t := r.Timestamp; t != nil && !t.Trusted {
		items = append(items, fmt.Sprintf("The timestamp of %s: add --timestamp-roots to check who made it.", t.Time))
	}
	return items
}

func notes(r verifier.Report) []string {
	var items []string
	if n := r.Head.Rollbacks; n > 0 {
		items = append(items, fmt.Sprintf("The sender has acknowledged putting this log back to an earlier state, as after restoring a backup (rollbacks: %d).\n"+
			"Events that were sealed and then lost in that way are not here. Ask the sender about it.", n))
	}
	if query := r.Manifest.Filter.Query.String(); strings.ContainsFunc(query, func(c rune) bool { return c > unicode.MaxASCII }) {
		items = append(items, "The query has characters that may look like others. With their numbers it reads\n"+strconv.QuoteToASCII(query))
	}
	if r.Head.AsOf < r.Manifest.To {
		items = append(items, "The range ends after the cut-off. The package says nothing of events that were sealed later.")
	}
	if s := r.Against; s != nil && s.Later > 0 {
		items = append(items, fmt.Sprintf("The sample has events that may match and are not in the package (%d). That they were sealed after\n"+
			"the cut-off is the ledger key's word. Read them, and ask the sender why they came so late.", s.Later))
	}
	if g := r.Since; g != nil && g.Purged > 0 {
		items = append(items, fmt.Sprintf("Retention has since purged days of what --since names (%d). The sender no longer has their events.", g.Purged))
	}
	if len(r.EmptyColumns) > 0 {
		items = append(items, evidence.DescribeEmptyColumns(r.EmptyColumns))
	}
	for _, name := range r.Ignored {
		items = append(items, fmt.Sprintf("%s was not checked. A file manager leaves such files; it is not part of the package.", name))
	}
	return items
}
