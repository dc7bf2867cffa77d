package custody

import (
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/wire"
)

// Claim is one thing that a package may show.
type Claim struct {
	Name string
	// Held is false for a claim that the package lacks. Text says which, and what the claim rests on.
	Held bool
	Text string
}

// Claims returns what an export's package shows and what it does not, by the server's record.
// It is empty if there is no package, or only a damaged one.
func Claims(x wire.Export) []Claim {
	if x.SHA256 == "" || x.Damaged {
		return nil
	}
	complete := Claim{"Complete", true, "Proven. No event of the range that was sealed by the cut-off is missing."}
	switch x.Completeness {
	case audit.Attested:
		complete.Text = "Attested by the ledger key. No matching event that was sealed by the cut-off is missing."
	case audit.Proven:
	default:
		complete.Held, complete.Text = false, "Not shown. With a filter, a package of version 1 leaves that to the signer's word."
	}
	if x.Erased > 0 {
		complete.Held, complete.Text = false, "No. "+evidence.DescribeErased(x.Erased, x.Completeness != audit.Proven)
		if x.Completeness == audit.Proven {
			complete.Text += " It is proven that no other event which was sealed by the cut-off is missing."
		} else {
			complete.Text += " The ledger key attests that no other matching event which was sealed by the cut-off is missing."
		}
	}
	witnessed := Claim{"Witnessed", false, "No. The package carries no outsider's timestamp on the log."}
	if x.WitnessedAt != 0 {
		witnessed.Held = evidence.Witnesses(x.WitnessedAt, x.WitnessedRecords, x.RecordCount, x.Range)
		witnessed.Text = fmt.Sprintf("%d of %d events existed by %s UTC, says a timestamp. The recipient checks whose it is.",
			x.WitnessedRecords, x.RecordCount, x.WitnessedAt.UTC().Format(time.DateTime))
	}
	since := Claim{"Earlier days", false, "Not covered. It says nothing of days outside its range."}
	switch {
	case x.Since == nil:
	case *x.Since == audit.AllTime().Days():
		since.Held, since.Text = true, "It covers every day of the log, so that a saved head can be compared with it."
	default:
		since.Held, since.Text = true, fmt.Sprintf("It covers %s, so that the package of those days can be compared with it.", x.Since)
	}
	return []Claim{{"Unchanged", true, "Proven. Every event is as it was when the ledger key sealed it."}, complete, witnessed, since}
}
