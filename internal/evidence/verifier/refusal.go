package verifier

import (
	"errors"
	"fmt"

	"exhibit/internal/audit"
)

// Cause classifies a Refusal. Programs rely on the values, so they never change.
type Cause string

// The causes of a Refusal.
const (
	// Unreadable is a file that cannot be read as a package at all.
	Unreadable Cause = "unreadable"
	// Encrypted is an encrypted package that none of the given identities decrypts.
	Encrypted Cause = "encrypted"
	// BadEntry is an entry that is missing, extra, repeated or too large.
	BadEntry     Cause = "bad_entry"
	BadManifest  Cause = "bad_manifest"
	BadSignature Cause = "bad_signature"
	UntrustedKey Cause = "untrusted_key"
	// FileChanged is an entry that differs from its hash in the manifest.
	FileChanged Cause = "file_changed"
	// BadRow is a row that is malformed, misplaced or not as it was sealed.
	BadRow Cause = "bad_row"
	// BadWorkbook is a workbook that shows anything but the proven rows.
	BadWorkbook Cause = "bad_workbook"
	// BadProof is a proof that does not give the signed head's root.
	BadProof Cause = "bad_proof"
	// Incomplete means that sealed events are, or could be, left out.
	Incomplete   Cause = "incomplete"
	Damaged      Cause = "damaged"
	BadTimestamp Cause = "bad_timestamp"
	// Rewritten means that the log differs from the Baseline, the witnessed head or the sample by more than additions.
	Rewritten Cause = "rewritten"
	// Incomparable means that the package cannot be compared with the Baseline or the sample.
	Incomparable Cause = "incomparable"
	// Inconclusive means that the sample lacks what it takes to tell which of its rows match, or that an erasure may explain a difference.
	Inconclusive Cause = "inconclusive"
	// Erased means that ClaimProven or ClaimAttested is required, and would be met but for erased events.
	Erased Cause = "erased"
	// NotWitnessed means that ClaimWitnessed is required and not met.
	NotWitnessed Cause = "not_witnessed"
	// Gap, Overlap and Foreign keep several packages from joining. A foreign one is of another log or filter.
	Gap     Cause = "gap"
	Overlap Cause = "overlap"
	Foreign Cause = "foreign"
)

// Refusal says why a package failed verification. Its text is safe to print.
type Refusal struct {
	Cause Cause `json:"code"`
	// File and Row are set if the fault can be located. Rows count from 1,
	// without the header.
	File    string `json:"file,omitempty"`
	Row     int64  `json:"row,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func (r *Refusal) Error() string {
	switch {
	case r.Row > 0:
		return fmt.Sprintf("%s, row %d: %s", r.File, r.Row, r.Message)
	case r.File != "":
		return r.File + ": " + r.Message
	}
	return r.Message
}

func refuse(cause Cause, file, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, File: audit.Escape(file), Message: audit.Escape(fmt.Sprintf(format, args...))}
}

// About returns err, as one about another file than the package if it is a Refusal.
func About(file string, err error) error {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return &Refusal{Cause: r.Cause, Message: audit.Escape(file) + ": " + r.Error(), Hint: r.Hint}
	}
	return err
}

func (r *Refusal) withHint(hint string) *Refusal {
	r.Hint = hint
	return r
}

func (r *Refusal) atRow(row int64) *Refusal {
	r.Row = row
	return r
}

func unreadable(file string, err error) *Refusal {
	return refuse(Unreadable, file, "it cannot be read (%v)", err).withHint("if it was cut short on the way, get a new copy")
}
