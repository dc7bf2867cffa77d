package wire

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"exhibit/internal/audit"
)

// PlannedPart is one package of a split export, as a preview has planned it.
type PlannedPart struct {
	audit.Range
	Records int64      `json:"records"`
	Part    audit.Part `json:"part"`
}

// PlannedParts returns the parts from each of cuts to the next, which have these numbers of records.
func PlannedParts(cuts []audit.Micros, records []int64) []PlannedPart {
	parts := make([]PlannedPart, len(records))
	for i := range parts {
		parts[i] = PlannedPart{
			Range: audit.Range{From: cuts[i], To: cuts[i+1]}, Records: records[i],
			Part: audit.Part{Number: i + 1, Count: len(parts), Whole: audit.Range{From: cuts[0], To: cuts[len(parts)]}},
		}
	}
	return parts
}

// ForPart returns the request for one part of the export that r asks for.
func (r ExportRequest) ForPart(p PlannedPart) ExportRequest {
	r.From, r.To, r.Range, r.SplitRecords, r.Part = p.From.String(), p.To.String(), "", 0, &p.Part
	return r
}

// partName stands for the export's id in a part's file name. It is known before the part
// is requested, and sorts in order of time. If the tenant's name has capitals it starts with a hash
// of that name, for disks that ignore case: browsers would undo audit.TenantFolder's encoding.
func partName(tenant string, p audit.Part) string {
	name := fmt.Sprintf("%s-part-%0*d-of-%d", p.Whole.From.UTC().Format("20060102T150405Z"), len(strconv.Itoa(p.Count)), p.Number, p.Count)
	if tenant != strings.ToLower(tenant) {
		return fmt.Sprintf("%.4x-%s", sha256.Sum256([]byte(tenant)), name)
	}
	return name
}
