package verifier

import (
	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

// checkAttestation checks that the ledger key has answered this package's very question.
// checkMatches then holds the rows to the answer.
func (v *verifier) checkAttestation() error {
	if v.report.Completeness != audit.Attested {
		return nil
	}
	const file = evidence.AttestationName
	a, err := readJSON[ledger.Attestation](v, file, BadProof)
	if err != nil {
		return err
	}
	if !a.Signed() {
		return refuse(BadSignature, file, "the attestation does not match its signature")
	}
	if err := v.checkLedgerKey(file, "the attestation", a.PublicKey); err != nil {
		return err
	}
	m := &v.report.Manifest
	var least, most int64
	for _, d := range v.report.days {
		if most += d.Count; d.Day.Range().Intersect(m.Range) == d.Day.Range() {
			least += d.Count
		}
	}
	switch {
	case a.Tenant != m.Tenant:
		return refuse(BadProof, file, "it is about the log %.70q, not %.70q", a.Tenant, m.Tenant)
	case a.ExportID != m.ExportID:
		return refuse(BadProof, file, "it was made for another export, %.70q", a.ExportID)
	case a.Head != v.report.Head.Hash():
		return refuse(BadProof, file, "it was made under another head of the ledger")
	case a.Range != m.Range:
		return refuse(BadProof, file, "it is about another range, from %s to %s", a.From, a.To)
	case a.Query != v.query:
		return refuse(BadProof, file, "it is about another query, %.200q", a.Query)
	case a.Examined < max(least, a.Matches.Count) || a.Examined > most:
		return refuse(BadProof, file, "it counts %d events in the range, which does not fit what was sealed on its days", a.Examined)
	case a.Erased < 0 || a.Erased > a.Examined-a.Matches.Count:
		return refuse(BadProof, file, "it counts %d erased events, which does not fit %d events of which %d match", a.Erased, a.Examined, a.Matches.Count)
	case a.Erased != m.Erased:
		return refuse(BadManifest, evidence.ManifestName, "it counts %d erased events, but the ledger key counts %d", m.Erased, a.Erased)
	}
	v.report.Attestation, v.matches = &a, ledger.NewMatchHasher()
	return nil
}

func (v *verifier) checkMatches() error {
	if v.matches == nil {
		return nil
	}
	name := v.report.Manifest.RecordsName()
	switch found, want := v.matches.Matches(), v.report.Attestation.Matches; {
	case found.Count < want.Count:
		return refuse(Incomplete, name, "events are missing: %d match the query, says the ledger key, and it has %d", want.Count, found.Count)
	case found != want:
		return refuse(Incomplete, name, "its %d events are not the %d that match the query, says the ledger key", found.Count, want.Count)
	}
	return nil
}
