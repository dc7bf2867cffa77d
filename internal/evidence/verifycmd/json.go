package verifycmd

import (
	"encoding/json"
	"fmt"
	"io"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/tsa/token"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
	"exhibit/internal/version"
)

// outcome starts what --json prints. OK is true for exit status 0, and Intact for 0 and 3.
type outcome struct {
	OK           bool               `json:"ok"`
	Intact       bool               `json:"intact"`
	Complete     bool               `json:"complete"`
	Records      int64              `json:"records"`
	Erased       int64              `json:"erased,omitempty"`
	Completeness audit.Completeness `json:"completeness"`
	Error        *verifier.Refusal  `json:"error,omitempty"`
}

// passed is the outcome for packages that are intact. It claims no completeness without a trusted key.
func passed(trusted bool, records, erased int64, c audit.Completeness) outcome {
	if !trusted {
		c = audit.NotShown
	}
	return outcome{OK: trusted, Intact: true, Complete: c != audit.NotShown && erased == 0, Records: records, Erased: erased, Completeness: c}
}

func failed(refusal *verifier.Refusal) outcome {
	return outcome{Error: refusal, Completeness: audit.NotShown}
}

// verdict is what --json prints for one package. WitnessedAt claims nothing without a trusted key.
type verdict struct {
	outcome
	*facts
	// VerifierVersion is left out for one of several packages.
	VerifierVersion string `json:"verifier_version,omitempty"`
}

type facts struct {
	ExportID string `json:"export_id"`
	Tenant   string `json:"tenant"`
	audit.Range
	Filter             audit.Filter         `json:"filter"`
	RequestedBy        string               `json:"requested_by"`
	Reason             string               `json:"reason"`
	CutOff             audit.Micros         `json:"cut_off"`
	LongestWaitSeconds float64              `json:"longest_wait_seconds"`
	PackageKeyID       string               `json:"package_key_id"`
	LedgerKeyID        string               `json:"ledger_key_id"`
	Rollbacks          int64                `json:"rollbacks"`
	Timestamp          *token.Token         `json:"timestamp,omitempty"`
	Since              *verifier.Comparison `json:"since,omitempty"`
	Format             string               `json:"format"`
	Attestation        *attested            `json:"attestation,omitempty"`
	Against            *verifier.SpotCheck  `json:"against,omitempty"`
	WitnessedAt        audit.Micros         `json:"witnessed_at,omitempty"`
	Witness            *verifier.Witness    `json:"witness,omitempty"`
	Ignored            []string             `json:"ignored,omitempty"`
	EmptyColumns       []string             `json:"empty_columns,omitempty"`
	Part               *audit.Part          `json:"part,omitempty"`
	Erasures           []verifier.Erasure   `json:"erasures,omitempty"`
	ExhibitVersion     string               `json:"exhibit_version,omitempty"`
}

type attested struct {
	Examined int64  `json:"examined"`
	KeyID    string `json:"key_id"`
}

func printJSON(w io.Writer, r verifier.Report, refusal *verifier.Refusal) {
	v := verdictOn(r, refusal)
	v.VerifierVersion = version.String()
	printLine(w, v)
}

func verdictOn(r verifier.Report, refusal *verifier.Refusal) verdict {
	v := verdict{outcome: failed(refusal)}
	if m := r.Manifest; refusal == nil {
		v.outcome, v.facts = passed(r.Trusted, m.RecordCount, m.Erased, r.Completeness), &facts{
			ExportID: m.ExportID, Tenant: m.Tenant, Range: m.Range, Filter: m.Filter, RequestedBy: m.RequestedBy, Reason: m.Reason,
			CutOff: r.Head.AsOf, LongestWaitSeconds: r.LongestWait.Seconds(),
			PackageKeyID: ledger.KeyID(m.PublicKey), LedgerKeyID: ledger.KeyID(r.Head.PublicKey),
			Rollbacks: r.Head.Rollbacks, Timestamp: r.Timestamp, Since: r.Since, Ignored: r.Ignored,
			Format: m.Format, Against: r.Against, Witness: r.Witness, Part: m.Options.Part, EmptyColumns: r.EmptyColumns,
			Erasures: r.Erasures.List(), ExhibitVersion: m.ExhibitVersion,
		}
		if a := r.Attestation; a != nil {
			v.Attestation = &attested{Examined: a.Examined, KeyID: ledger.KeyID(a.PublicKey)}
		}
		if r.Trusted && r.Witnessed() {
			v.WitnessedAt = r.Witness.Time
		}
	}
	return v
}

func printLine[V verdict | jointVerdict](w io.Writer, v V) {
	text, _ := json.Marshal(v) // no field can fail to encode

	fmt.Fprintln(w, audit.EscapeJSON(string(text)))
}
