package verifier

import (
	"slices"

	"exhibit/internal/evidence"
)

// Claim is something that a genuine package may lack.
type Claim string

// The claims that Options.Require takes.
const (
	// ClaimProven is met only without a filter. ClaimAttested is also met by an attestation.
	ClaimProven   Claim = "proven"
	ClaimAttested Claim = "attested"
	// ClaimWitnessed is met as Report.Witnessed says.
	ClaimWitnessed Claim = "witnessed"
)

// Claims lists every Claim.
func Claims() []Claim { return []Claim{ClaimProven, ClaimAttested, ClaimWitnessed} }

func (v *verifier) checkRequired() error {
	r := &v.report
	switch requires := func(c Claim) bool { return slices.Contains(v.Require, c) }; {
	case requires(ClaimProven) && !v.proven():
		hint := "ask the sender for the same range without a filter"
		if r.accountsForAll() {
			hint += ", or accept its attestation with --require attested"
		}
		return refuse(Incomplete, "", "the package has a filter, so it cannot prove that nothing was left out").withHint(hint)
	case requires(ClaimAttested) && !r.accountsForAll():
		return refuse(Incomplete, "", "the package has a filter and no attestation, so matching events may have been left out").
			withHint("ask the sender for the same export as a package of version 2")
	case (requires(ClaimProven) || requires(ClaimAttested)) && r.Manifest.Erased > 0 && !v.AllowErased:
		return refuse(Erased, "", "the package is not complete: %s", evidence.DescribeErased(r.Manifest.Erased, !v.proven())).
			withHint("add --allow-erased to accept erasures that the ledger key has signed")
	case !requires(ClaimWitnessed) || r.Witnessed():
		return nil
	case r.Witness == nil:
		return refuse(NotWitnessed, "", "the package carries no earlier head that a timestamp authority has stamped").
			withHint("ask the sender for a package of version 2 that has one; their server needs --timestamp-url")
	case !r.Witness.Trusted:
		return refuse(NotWitnessed, "", "anyone could have made the timestamp on the log, which names %.200s", r.Witness.Authority).
			withHint("give --timestamp-roots that authority's root certificate")
	}
	return refuse(NotWitnessed, "", "none of its events had been sealed when the log was stamped, at %s", r.Witness.Time).
		withHint("events of the last hour may not be stamped yet; if these are older, ask the sender when they reached the log")
}
