package verifier

import (
	"errors"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

// checkDays checks the head's signature, and that the records of the range's days
// give the head's root.
func (v *verifier) checkDays() error {
	proof, err := readJSON[evidence.Days](v, evidence.DaysName, BadProof)
	if err != nil {
		return err
	}
	m := &v.report.Manifest
	if err := v.checkHead(evidence.DaysName, "the ledger's head", proof.Head); err != nil {
		return err
	}
	v.report.Head = proof.Head
	if v.report.days, err = readDays(evidence.DaysName, proof, m.Days(), v.report.accountsForAll()); err != nil {
		return err
	}
	var sealed int64
	for _, d := range v.report.days {
		if d.PurgedAt != 0 {
			return refuse(Incomplete, evidence.DaysName, "the range covers %s, whose events were purged on %s", d.Day, d.PurgedAt.Day())
		}
		sealed += d.Count
	}
	if m.RecordCount < 0 || m.RecordCount > sealed {
		return refuse(BadManifest, evidence.ManifestName, "it counts %d events, but only %d were sealed on its days", m.RecordCount, sealed)
	}
	return nil
}

func (v *verifier) checkHead(file, what string, head ledger.Head) error {
	if !head.Signed() {
		return refuse(BadSignature, file, "%s does not match its signature", what)
	}
	if err := v.checkLedgerKey(file, what, head.PublicKey); err != nil {
		return err
	}
	if tenant := v.report.Manifest.Tenant; head.Tenant != tenant {
		return refuse(BadProof, file, "the proof is that of the log %.70q, not of %.70q", head.Tenant, tenant)
	}
	return nil
}

// readDays checks that the steps give the head's root, and returns the days that they show.
// Those lie in the span. If complete is true, they are all of its days.
func readDays(file string, proof evidence.Days, span audit.DaySpan, complete bool) (shown []ledger.Day, _ error) {
	tree := newPartialTree(proof.Head.Days, complete)
	for _, step := range proof.Steps {
		if err := takeDayStep(&tree, step, span); err != nil {
			return nil, refuse(causeOf(err), file, "%v", err)
		}
		if step.Day != nil {
			shown = append(shown, *step.Day)
		}
	}
	if tree.left() > 0 || tree.tree.Root() != proof.Head.Root {
		return nil, refuse(BadProof, file, "its days are not those that were sealed: one was changed or left out")
	}
	for i := 1; i < len(shown); i++ {
		if shown[i].Day <= shown[i-1].Day {
			return nil, refuse(BadProof, file, "its days are out of order")
		}
	}
	return shown, nil
}

func takeDayStep(days *partialTree, step evidence.DayStep, span audit.DaySpan) error {
	switch {
	case step.Gap != nil && step == evidence.DayStep{Gap: step.Gap}:
		return days.gap(uint64(step.Gap.Count), step.Gap.Nodes)
	case step.Neighbour != nil && step == evidence.DayStep{Neighbour: step.Neighbour}:
		n := step.Neighbour
		return days.neighbour(ledger.DayHash(n.Day, n.Digest), n.Day < span.First, n.Day > span.Last)
	case step.Day == nil || step != evidence.DayStep{Day: step.Day}:
		return errors.New("a step must be one gap, neighbour or day")
	case !span.Contains(step.Day.Day):
		return errors.New("it shows a day outside the range")
	}
	return days.show(step.Day.Hash())
}
