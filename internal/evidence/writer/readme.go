package writer

import (
	"fmt"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

// readme returns README.txt, with the line ends that every editor shows.
func (x *writer) readme() []byte {
	m := &x.manifest
	var b strings.Builder
	b.WriteString("EVIDENCE PACKAGE\n")
	if m.Erased > 0 {
		b.WriteString(x.readmeErased())
	}
	fmt.Fprintf(&b, `
This is an extract of an audit log: a record of who did what, and when. The
events are in %s, oldest first. All times are UTC.

  Log (tenant)   %q
  From           %s (included)
  To             %s (not included)
  Filter         %s
  Events         %d
  Requested by   %s
  Reason         %s
  Export         %q
  Package key    %s
`, m.RecordsName(), m.Tenant, m.From, m.To, evidence.DescribeFilter(m.Filter), m.RecordCount, audit.Quote(m.RequestedBy), audit.Quote(m.Reason),
		m.ExportID, ledger.KeyID(m.PublicKey))
	if m.Options.Part != nil {
		fmt.Fprintf(&b, "  Part           %s\n", m.Options.Part)
	}
	if x.damaged() {
		b.WriteString(readmeDamaged)
		for _, damage := range m.Damage {
			fmt.Fprintf(&b, "  - %s\n", audit.Escape(damage))
		}
	} else {
		completeness := readmeCompleteness[x.Export.Completeness()]
		if m.Erased > 0 {
			completeness = strings.Replace(completeness, " is missing.", " is missing,\n    unless it was erased.", 1)
		}
		fmt.Fprintf(&b, "  Cut-off        %s\n%s", x.State.Head.AsOf, readmeCheck+completeness+readmeLimits)
	}
	if m.Options.Format == audit.FormatXLSX {
		b.WriteString(readmeWorkbook)
	} else if m.RecordsName() == evidence.CSVName {
		b.WriteString(readmeCSV)
	}
	b.WriteString(readmeColumns)
	if m.Options.IncludeAddresses {
		b.WriteString(readmeAddresses)
	}
	if m.Timestamped {
		b.WriteString(readmeTimestamp)
	}
	if x.witness != nil {
		b.WriteString(readmeWitness)
	}
	if since := x.Export.Since; since != nil && !x.damaged() {
		fmt.Fprintf(&b, readmeSince, since.DaySpan)
	}
	return []byte(strings.ReplaceAll(b.String(), "\n", "\r\n"))
}

func (x *writer) readmeErased() string {
	text := "\n" + evidence.DescribeErased(x.manifest.Erased, false) + "\n"
	switch {
	case !x.Export.Filter.Empty():
		return text + "Nobody can tell any more whether an erased event matched the filter.\n"
	case x.damaged():
		return text
	}
	return text + "The check, described below, says when, by whom and why. So does\n" + evidence.ErasuresName + ".\n"
}

const readmeDamaged = `
THIS PACKAGE IS DAMAGED AND PROVES NOTHING

The stored events did not match the log's signed ledger. An investigator asked
for them all the same. These are the rows as they were found, and the package
fails verification. A row with no "segment" is not covered by the ledger: it
arrived in the last moments, was inserted, or has lost its ledger entry.

The damage:
`

const readmeCheck = `
HOW TO CHECK IT

You need the page exhibit-verify.html, from someone other than the sender, and
the sender's key file. Get both by another way than this package: whoever can
forge a package can forge what comes with it. Open the page in a web browser,
drop the ZIP file and the key file onto it, and press Check. It installs
nothing, and needs no network. The program exhibit-verify does the same:

  exhibit-verify PACKAGE.zip --key KEYS.pem

Rely on that verdict, not on this text. Two standard tools can check the
files and the signature, but not the proof, in the unpacked folder:

  sha256sum -c SHA256SUMS
  openssl pkeyutl -verify -pubin -inkey KEYS.pem -rawin -in manifest.json -sigfile manifest.sig

(openssl reads only the first key of the file. If that is not the package key
named above, copy that key into a file of its own.)

WHAT A SUCCESSFUL CHECK PROVES

  - The holder of the package key issued this package, for this log, range,
    filter and requester.
  - Every event is as it was when it was sealed, soon after it arrived. None
    is repeated, outside the range or outside the filter.
`

var readmeCompleteness = map[audit.Completeness]string{
	audit.Proven: readmeComplete, audit.Attested: readmeAttested, audit.NotShown: readmeFiltered,
}

const readmeAttested = `
WHAT IS ATTESTED

  - That no matching event which was sealed by the cut-off is missing. The
    holder of the ledger key checked every event of the range, and signed
    which of them match. To test that, pick any part of the range, ask for a
    package of it without a filter, and add --against SAMPLE.zip to the check.

WHAT IT DOES NOT PROVE

`

const readmeComplete = `  - No event of the range that was sealed by the cut-off is missing.

WHAT IT DOES NOT PROVE

`

const readmeFiltered = `
WHAT IT DOES NOT PROVE

  - That every event which matches the filter is here. That is the sender's
    word. Only a package without a filter proves that nothing is missing.
`

const readmeLimits = `  - That the events are true, or that every action was reported to the log.
  - By itself, anything against someone who holds the log's ledger key. That
    takes something to compare with, such as an earlier package (--since).
`

const readmeCSV = `
OPENING IT IN A SPREADSHEET

Work on a copy: saving the file changes it, and the check then fails.
Spreadsheets round long numbers and drop leading zeros. Import the columns as
text, or ask for the xlsx format. Where a value could be taken for a formula,
an apostrophe (') was put before it, at the start of the cell or after a
semicolon. Removing one apostrophe at each of those places restores the value.
`

const readmeWorkbook = `
OPENING IT IN A SPREADSHEET

Open records.xlsx. It has the same events, with every value as text and local
time beside UTC. A successful check covers each of its cells. Work on a copy:
saving the file changes it, and the check then fails. records.csv is for
programs: in it, an apostrophe (') stands before what could be taken for a
formula.
`

const readmeAddresses = `
THE ADDRESSES

addresses.csv says which address or user agent each fingerprint stands for,
where the log has kept that. It is the sender's word: the check shows that the
file is as the sender made it, not that it is right.
`

const readmeColumns = `
THE COLUMNS

"time" is when the event's source says it happened, and "received_at" is when
the log got it. The fingerprints stand for a network address and a browser or
program: equal fingerprints mean the same source, so treat them as personal
data. "position", "segment", "commitment" and "salt" serve the proof.
`

const readmeTimestamp = `
THE TIMESTAMP

manifest.tsr is a timestamp authority's statement of when the signature
existed. With that authority's root certificate, add --timestamp-roots ROOTS.pem
to the check, or run:

  openssl ts -verify -data manifest.sig -in manifest.tsr -CAfile ROOTS.pem
`

const readmeWitness = `
THE EARLIER TIMESTAMP

A timestamp authority has stamped an earlier state of the log. Events that it
covers cannot have been written or changed afterwards, not even by the holder
of the ledger key. Add --timestamp-roots ROOTS.pem to the check, with that
authority's root certificate, to see the time and how many events it covers.
`

const readmeSince = `
THE EARLIER PACKAGE

This package also covers the days of an earlier one (%s),
without their events. Add --since EARLIER.zip to the check, to see that those
days have only been added to.
`
