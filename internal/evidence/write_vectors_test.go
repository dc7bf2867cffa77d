package evidence_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/tsa"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

// forgeryCauses says what each forgery of a package of version 2 is refused for. It is applied to the first
// that it fits of an attested package and one without a filter, with details.
var forgeryCauses = map[verifier.Cause]string{
	verifier.BadRow: "row-edited row-added row-repeated row-moved details-edited details-and-commitment-edited",
	verifier.Incomplete: "first-row-hidden-in-a-gap middle-row-hidden-in-a-gap last-row-hidden-in-a-gap day-withheld all-rows-withheld " +
		"first-day-hidden-in-a-gap middle-day-hidden-in-a-gap last-day-hidden-in-a-gap last-day-shown-as-neighbour segment-hidden-in-a-gap " +
		"range-widened-by-a-day filter-dropped attestation-dropped witnessed-day-hidden-in-a-gap since-day-hidden-in-a-gap",
	verifier.BadProof: "day-removed proof-of-another-tenant query-widened filter-changed range-moved range-narrowed export-renamed " +
		"witnessed-day-edited since-day-edited since-growth-edited",
	verifier.BadSignature: "cut-off-moved query-widened-in-the-attestation-too",
	verifier.UntrustedKey: "head-signed-by-the-package-key attestation-signed-by-the-package-key",
	verifier.BadTimestamp: "witnessed-head-edited",
	verifier.Rewritten:    "witnessed-growth-edited witnessed-growth-dropped",
}

func writeVectors(t *testing.T) {
	test.Must(t, os.RemoveAll(vectors2))
	put := func(result verifier.Cause, name string, data []byte) []byte {
		dir := filepath.Join(vectors2, string(result))
		test.Must(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name+".zip"), data, 0o644)))
		return data
	}
	story := evidencetest.NewStory(t)
	write := func(spec writer.Spec, change func(*writer.Spec)) []byte {
		change(&spec)
		return evidencetest.Write(t, spec)
	}
	put("complete", "earlier", story.Earlier)
	whole := put("complete", "sample", write(story.Whole(), func(s *writer.Spec) { s.Export.IncludeDetails = true }))
	attested := put("attested", "since", evidencetest.Write(t, story.Attested()))
	put("attested", "signed-again", evidencetest.Open(t, attested).Sign(key).Zip(t))
	put("attested", "no-match", write(story.Attested(), func(s *writer.Spec) { s.Export.Filter.Query = audit.Is("actor", "nobody") }))
	put("attested", "details-withheld", write(story.Attested(), func(s *writer.Spec) {
		s.Export.Filter.Query, s.Export.Format, s.Export.Since, s.Witnesses = audit.Is("details.hour", "3"), audit.FormatJSONL, nil, nil
	}))
	put("attested", "match-left-out-by-the-ledger-key", evidencetest.LeaveOut(t, story.Attested(), "evt_3_11"))
	for cause, names := range forgeryCauses {
		for _, f := range evidencetest.Forgeries(key) {
			for _, genuine := range [][]byte{attested, whole} {
				if p := evidencetest.Open(t, genuine); slices.Contains(strings.Fields(names), f.Name) && f.Apply(p, evidencetest.Middle) {
					put(cause, f.Name, p.Sign(key).Zip(t))
					break
				}
			}
		}
	}
	workbook := put("complete", "workbook", write(story.Whole(), func(s *writer.Spec) {
		s.Export.Options = audit.Options{Format: audit.FormatXLSX, IncludeDetails: true, Columns: []string{"details.hour"}}
		s.Export.TZ, s.Export.Since, s.Witnesses = "Asia/Kathmandu", nil, nil
	}))
	put(verifier.BadWorkbook, "cell-edited", evidencetest.WithAlteredCell(t, workbook, "auditor", "nobody", key))
	rewritten := evidencetest.Write(t, story.Rewrite("evt_3_11").Attested())
	put(verifier.Rewritten, "witness-of-another-history", evidencetest.WithWitnessOf(t, rewritten, attested, key))
	put(verifier.Damaged, "row-removed-in-the-database", write(story.Attested(), func(s *writer.Spec) {
		s.Export.AllowDamaged, s.Damage = true, []string{"an event was removed"}
	}))
	files := evidencetest.Unzip(t, attested)
	put(verifier.BadManifest, "manifest-too-long", files.SignText(append(slices.Clone(files[evidence.ManifestName]), strings.Repeat(" ", 4096)...), key).Zip(t))
	files[evidence.RequestName] = bytes.Replace(files[evidence.RequestName], []byte("quarterly"), []byte("yearly"), 1)
	put(verifier.FileChanged, "reason-edited", files.Zip(t))

	writeRareVectors(t, put)
	writeErasureVectors(t, put)

	keys, err := trusted.Keys.Encode()
	test.Must(t, errors.Join(err, os.WriteFile(filepath.Join(vectors2, "keys.pem"), keys, 0o644)))
	roots, err := os.ReadFile(story.Authority.RootsFile)
	test.Must(t, errors.Join(err, os.WriteFile(filepath.Join(vectors2, "roots.pem"), roots, 0o644)))
}

func writeErasureVectors(t *testing.T, put func(verifier.Cause, string, []byte) []byte) {
	spec := evidencetest.MidweekV2(evidencetest.ErasedWeek(), nil)
	put("complete", "erased", evidencetest.Write(t, spec))
	spec.Export.Filter.Query, spec.Export.Format = audit.Is("actor", "admin"), audit.FormatXLSX
	put("attested", "erased-with-a-workbook", evidencetest.Write(t, spec))
	for _, f := range evidencetest.ErasureForgeries(t) {
		put(f.Cause, f.Name, f.Package)
	}
}

// writeRareVectors adds those without which a verifier could skip a rule and still agree.
func writeRareVectors(t *testing.T, put func(verifier.Cause, string, []byte) []byte) {
	story := evidencetest.NewStory(t)
	put("complete", "earlier-day-rewritten", evidencetest.Write(t, story.Rewrite("evt_0_11").Whole()))
	genuine := evidencetest.Write(t, story.Attested())
	change := func(result verifier.Cause, name string, edit func(evidencetest.Files)) {
		files := evidencetest.Unzip(t, genuine)
		edit(files)
		put(result, name, files.Sign(t, files.Manifest(t), key).Zip(t))
	}
	change(verifier.BadRow, "digest-byte-edited", func(f evidencetest.Files) {
		leaves := f[evidence.LeavesName]
		leaves[bytes.Index(leaves, []byte{evidence.StepRows, 2})+2]++
	})
	change(verifier.BadTimestamp, "witness-signature-edited", func(f evidencetest.Files) { f[evidence.WitnessStampName][len(f[evidence.WitnessStampName])-1]++ })
	change(verifier.BadProof, "too-few-examined", func(f evidencetest.Files) {
		a := evidencetest.Decode[ledger.Attestation](t, f, evidence.AttestationName)
		a.Examined = a.Matches.Count
		evidencetest.Encode(t, f, evidence.AttestationName, ledgertest.Signed(a, story.Log.Key))
	})
	stamp := tsa.New(story.Authority.URL).Stamp
	change(verifier.Rewritten, "witness-of-a-fork", func(f evidencetest.Files) {
		fork := story.Stamped
		fork.Head.AsOf++
		fork.Head = ledgertest.Signed(fork.Head, story.Log.Key)
		for w := range evidencetest.Witness(t, fork, stamp) {
			f[evidence.WitnessHeadName], f[evidence.WitnessStampName] = w.Head, w.Stamp
		}
	})
	for name, text := range map[string]string{"no-exhibit-version": "", "exhibit-version-of-any-text": "v2\"\nVERIFIED:\x1b[2J\u202e  <img src=x>"} {
		files := evidencetest.Unzip(t, genuine)
		m := files.Manifest(t)
		m.ExhibitVersion = text
		put("attested", name, files.Sign(t, m, key).Zip(t))
	}
	files := evidencetest.Unzip(t, genuine)
	files[evidence.SumsName][0] ^= 1
	put(verifier.FileChanged, "sums-edited", files.Zip(t))

	bare := ledgertest.Event(3, 6, "Straße Σίσυφος")
	bare.Details, bare.IPFingerprint = nil, "k1:00"
	story.Log.Append(bare)
	story.Log.Purge(ledgertest.Start)
	spec := story.Attested()
	x := &spec.Export
	x.IncludeDetails, x.IncludeAddresses, spec.Stamp = true, true, stamp
	spec.Addresses = func(context.Context, []string) (map[string]string, error) {
		return map[string]string{"k1:00": "192.0.2.7"}, nil
	}
	test.Must(t, x.Filter.Query.UnmarshalText([]byte(`"ΣΊΣΥΦΟΣ" OR (actor:AUD*r -id:*_19) OR (subject:billing details.hour:23)`)))
	put("attested", "patterns-addresses-timestamp-and-a-tombstone-since", evidencetest.Write(t, spec))

	x.Range, x.Since, spec.Witnesses = audit.Range{From: at(1, 0), To: at(2, 0)}, nil, nil
	x.Filter, spec.State.Days = audit.Filter{}, slices.Clone(spec.State.Days)
	p := evidencetest.Open(t, evidencetest.Write(t, spec))
	spec.State.Days[1].PurgedAt, p.Days.Steps[1].Day.PurgedAt = story.Log.Now, story.Log.Now
	p.Days.Head.Root = ledger.RootOf(spec.State.Days)
	p.Days.Head = ledgertest.Signed(p.Days.Head, story.Log.Key)
	put(verifier.Incomplete, "tombstone-in-the-range", p.Sign(key).Zip(t))
}
