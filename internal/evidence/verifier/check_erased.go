package verifier

import (
	"bufio"
	"errors"
	"io"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

// erasureReader reads proof/erasures.jsonl one record ahead.
type erasureReader struct {
	lines *bufio.Reader
	// next is nil after the last record, and if the package has none.
	next *ledger.ErasureRecord
}

// openRecord is an erasure's record of the day that is being checked.
type openRecord struct {
	partialTree
	root ledger.Hash
	// listed is its erasure in the report, or nil if that has no room.
	listed *Erasure
	used   bool
}

// withErasures runs checkRows, which takes each day's records, and then requires that none is left.
func (c *rowChecker) withErasures(checkRows func() error) error {
	if !c.report.Manifest.Lists(evidence.ErasuresName) {
		return checkRows()
	}
	r, err := c.files.open(evidence.ErasuresName, c.limit(evidence.ErasuresName))
	if err != nil {
		return err
	}
	defer r.Close()
	c.erasures.lines = bufio.NewReaderSize(r, evidence.MaxErasureRecordSize)
	if err := c.readRecord(); err != nil {
		return err
	}
	if err := checkRows(); err != nil {
		return err
	}
	switch stated := c.report.Manifest.Erased; {
	case c.erasures.next != nil:
		return refuse(BadProof, evidence.ErasuresName, "a record of %s is out of order, or of a day that the package does not show", c.erasures.next.Day)
	case c.erased != stated:
		return refuse(BadManifest, evidence.ManifestName, "it counts %d erased events, but there are %d", stated, c.erased)
	}
	return nil
}

// readRecord reads the next record, and checks that a ledger key has signed it for this log.
func (c *rowChecker) readRecord() error {
	const file = evidence.ErasuresName
	line, err := c.erasures.lines.ReadSlice('\n')
	switch {
	case errors.Is(err, io.EOF) && len(line) == 0:
		c.erasures.next = nil
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, bufio.ErrBufferFull):
		return refuse(BadProof, file, "a line is too long, or has no end")
	case err != nil:
		return unreadable(file, err)
	}
	r, err := decodeStrict[ledger.ErasureRecord](line)
	if err != nil {
		return refuse(BadProof, file, "%.200v", err)
	}
	if !r.Signed() {
		return refuse(BadSignature, file, "the record of an erasure does not match its signature")
	}
	if err := c.checkLedgerKey(file, "the record of an erasure", r.PublicKey); err != nil {
		return err
	}
	if tenant := c.report.Manifest.Tenant; r.Tenant != tenant {
		return refuse(BadProof, file, "it has an erasure in the log %.70q, not in %.70q", r.Tenant, tenant)
	}
	c.erasures.next = &r
	return nil
}

// openRecords takes the records of the day.
func (c *rowChecker) openRecords() error {
	c.records = nil
	for r := c.erasures.next; r != nil && r.Day == c.day.Day; r = c.erasures.next {
		if len(c.records) == evidence.MaxErasureRecordsPerDay {
			return refuse(BadProof, evidence.ErasuresName, "%s has more than %d records, which is too many to check", r.Day, len(c.records))
		}
		c.records = append(c.records, openRecord{partialTree: newPartialTree(r.Count, false), root: r.Root, listed: c.report.Erasures.entry(r.Occasion)})
		if err := c.readRecord(); err != nil {
			return err
		}
	}
	return nil
}

// checkErasureStep reads a step of a record's tree: an erased event, or a gap.
func (c *rowChecker) checkErasureStep(step byte) error {
	number := c.leaves.number()
	if number >= uint64(len(c.records)) {
		return refuse(BadProof, evidence.LeavesName, "%s: a step names the record of an erasure, and the package does not have it", c.day.Day)
	}
	if step == evidence.StepErased {
		return c.checkErased(&c.records[number])
	}
	if err := c.leaves.gap(&c.records[number].partialTree); err != nil {
		return refuse(BadProof, evidence.LeavesName, "%s: a gap has more events than its erasure, or none", c.day.Day)
	}
	return nil
}

// checkErased adds one leaf to both its segment and its record, so that neither can have it without the other.
func (c *rowChecker) checkErased(r *openRecord) error {
	s, leaf := c.segment(int64(c.leaves.number())), c.leaves.leaf()
	switch {
	case s == nil:
		return refuse(BadProof, evidence.LeavesName, "%s: %v", c.day.Day, errTooManyLeaves)
	case !c.report.Manifest.Contains(leaf.Time):
		return refuse(BadProof, evidence.LeavesName, "it shows an erased event of %s, which is outside the range", leaf.Time)
	case r.add(leaf.Hash()) != nil:
		return c.notErased()
	}
	if err := s.show(leaf.Hash()); err != nil {
		return refuse(causeOf(err), evidence.LeavesName, "segment %d of %s: %v", s.index, c.day.Day, err)
	}
	c.tallyErased(leaf.Time, s.shownSegment, r)
	return c.closeIfFull(s)
}

func (c *rowChecker) tallyErased(at audit.Micros, segment shownSegment, r *openRecord) {
	c.erased, r.used = c.erased+1, true
	if r.listed != nil {
		r.listed.Events++
	}
	if c.sampling != nil && c.earlier >= 0 && c.Since.covers.Contains(at) {
		c.noteHeldBack(segment)
		c.sampling.erased++
	}
}

// closeRecords checks the root of each of the day's records.
func (c *rowChecker) closeRecords() error {
	for i := range c.records {
		switch r := &c.records[i]; {
		case !r.used:
			return refuse(BadProof, evidence.ErasuresName, "a record of %s covers no event that the package shows as erased", c.day.Day)
		case r.left() > 0 || r.tree.Root() != r.root:
			return c.notErased()
		}
	}
	return nil
}

func (c *rowChecker) notErased() error {
	return refuse(BadProof, evidence.LeavesName, "the events of %s that it shows as erased are not those that the ledger key signed", c.day.Day)
}
