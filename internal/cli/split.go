package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/retry"
	"exhibit/internal/wire"
)

// split requests, checks and saves the parts of an export, one at a time.
type split struct {
	*fetch
	tenant  string
	request wire.ExportRequest
	// key is --idempotency-key.
	key      string
	plan     splitPlan
	planFile string
}

// savedParts is what --json prints.
type savedParts struct {
	audit.Range
	Records int64 `json:"records"`
	Erased  int64 `json:"erased,omitempty"`
	// Joined is false if a part could not be verified: it is damaged, or could not be decrypted.
	Joined   bool      `json:"joined"`
	Complete bool      `json:"complete"`
	Parts    []fetched `json:"parts"`
}

func (cmd *exportCmd) exportParts(ctx context.Context, f *fetch, request wire.ExportRequest) error {
	if cmd.Output == "" || cmd.Output == "-" {
		return usagef("--split-records saves several packages, so it needs a folder or a bucket").WithHint("add -o FOLDER/ or -o s3://bucket/prefix/, and leave out --no-wait")
	}
	if err := cmp.Or(cmd.checkTimestampFlags(cmd.Recipient), f.openBucket(ctx, true)); err != nil {
		return err
	}
	ctx, remove, err := f.stage(ctx)
	if err != nil {
		return err
	}
	defer remove()
	s := &split{fetch: f, tenant: cmd.Tenant, request: request, key: cmd.IdempotencyKey}
	if err := s.loadPlan(ctx); err != nil {
		return err
	}
	all := savedParts{Range: s.plan.Parts[0].Part.Whole}
	for _, p := range s.plan.Parts {
		result, err := s.getPart(ctx, p)
		if err != nil {
			s.term.notef("Stopped at part %d of %d. The same command goes on from there.", p.Part.Number, p.Part.Count)
			return err
		}
		s.term.noteLargePart(p, result.RecordCount, request.SplitRecords)
		all.Parts, all.Records = append(all.Parts, result), all.Records+result.RecordCount
		all.Erased += result.Erased
	}
	if err := os.Remove(s.planFile); err != nil {
		return fmt.Errorf("remove the plan of the parts: %w", err)
	}
	if err := all.checkJoin(); err != nil {
		return err
	}
	return s.printOutcome(all)
}

// getPart saves a part, unless an earlier run has.
func (s *split) getPart(ctx context.Context, p wire.PlannedPart) (result fetched, err error) {
	var x wire.Export
	earlier := s.plan.Exports[p.Part.Number]
	if earlier != "" {
		if err := s.retryWhileDown(ctx, func(ctx context.Context) (err error) {
			x, err = s.client.Export(ctx, s.tenant, earlier)
			return err
		}); err != nil {
			return result, err
		}
		x.Range, x.Filter = p.Range, s.plan.Filter // the package is held to what was asked, not to what the database says now
		if result, saved, err := s.checkSaved(ctx, x); saved || err != nil {
			if err == nil {
				s.sayPart("Kept", result)
			}
			return result, err
		}
	}
	if !x.Status.Active() && x.Status != audit.ExportReady { // it is new, or has failed, been cancelled or expired
		if x, err = s.requestPart(ctx, p, fmt.Sprintf("%s/%d/%s", s.plan.Key, p.Part.Number, earlier)); err != nil {
			return result, err
		}
		s.plan.Exports[p.Part.Number], s.plan.Filter = x.ID, x.Filter
		if err := s.savePlan(); err != nil {
			return result, err
		}
	}
	if result, err = s.get(ctx, x); err == nil {
		s.sayPart("Saved", result)
	}
	return result, err
}

func (s *split) sayPart(verb string, r fetched) {
	if r.Damaged {
		s.term.notef("WARNING: %s IS DAMAGED, and proves nothing. Its README.txt lists the damage, as does `exhibit ledger check`.", r.File)
	}
	if !s.json {
		s.term.sayf("%s %s: %s, %s, SHA-256 %s", verb, r.File, quantity(r.RecordCount, "record"), humanize.IBytes(uint64(r.Size)), r.SHA256)
	}
}

// requestPart waits for as long as a quota is used up.
func (s *split) requestPart(ctx context.Context, p wire.PlannedPart, key string) (x wire.Export, err error) {
	for {
		err := s.retryWhileDown(ctx, func(ctx context.Context) (err error) {
			x, err = s.client.RequestExport(ctx, s.tenant, s.request.ForPart(p), key)
			return err
		})
		refusal, ok := errors.AsType[*audit.Error](err)
		if !ok || refusal.Kind != audit.Throttled {
			return x, err
		}
		pause := max(refusal.RetryAfter, time.Second)
		s.term.notef("Waiting %s to request part %d of %d: %s.", pause, p.Part.Number, p.Part.Count, refusal.Message)
		if err := retry.Sleep(ctx, pause); err != nil {
			return x, err
		}
	}
}

// checkSaved reports whether x's package is already in its place, and if so verifies it there.
func (s *split) checkSaved(ctx context.Context, x wire.Export) (result fetched, saved bool, err error) {
	if x.SHA256 == "" {
		return result, false, nil
	}
	result = fetched{Export: x, Confirmed: slices.ContainsFunc(x.Downloads, func(d audit.Download) bool { return d.ConfirmedAt != 0 })}
	local := filepath.Join(s.Output, filepath.Base(x.FileName()))
	if s.bucket == nil {
		sum, err := hashFile(local)
		result.File, saved = local, err == nil && sum == x.SHA256
	} else {
		file, err := os.CreateTemp(s.staging, "")
		if err != nil {
			return result, false, err
		}
		result.File, local = s.bucket.URL(s.objectName(x)), file.Name()
		defer os.Remove(local) // so that the staging folder holds one package at a time
		_, saved, err = s.readObject(ctx, x, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return result, false, err
		}
	}
	if saved {
		err = verifier.About(result.File, s.verify(ctx, local, x, &result))
	}
	return result, saved, err
}

// checkJoin holds the parts to the rules of `exhibit verify`, if all of them could be verified.
func (all *savedParts) checkJoin() error {
	var members []verifier.Member
	for _, part := range all.Parts {
		if !part.Verified {
			return nil
		}
		members = append(members, verifier.Member{Path: part.File, Report: part.report})
	}
	joined := verifier.Join(members)
	if len(joined.Faults) > 0 {
		fault := joined.Faults[0]
		return audit.Errorf(audit.Invalid, string(fault.Cause), "the parts are saved, but do not join: %v", fault).
			WithHint("do not hand them over as a whole; `exhibit verify` names every fault, and --force exports them all again")
	}
	if joined.Range != all.Range {
		return audit.Errorf(audit.Invalid, string(verifier.Gap), "the parts are saved, but cover %s, which is not what was planned", formatRange(joined.Range)).
			WithHint("do not hand them over; tell an operator")
	}
	all.Joined, all.Complete = true, joined.Completeness != audit.NotShown && joined.Erased == 0
	return nil
}

func (s *split) printOutcome(all savedParts) error {
	if s.json {
		return s.term.printJSON(all)
	}
	s.term.sayf("%s in %s, %s.", quantity(all.Records, "record"), quantity(int64(len(all.Parts)), "part"), formatRange(all.Range))
	if all.Erased > 0 {
		s.term.sayf("%s", evidence.DescribeErased(all.Erased, !all.Parts[0].Filter.Empty()))
	}
	switch {
	case all.Joined:
		s.sayVerified(all.Parts[0].Completeness, all.Erased, "the parts join")
	case slices.ContainsFunc(all.Parts, func(part fetched) bool { return part.Damaged }):
		s.term.sayf("A part is damaged, so together they fail verification.")
	default:
		s.term.sayf("They are encrypted, so only their sizes and hashes were checked. A recipient checks them, and that they join, with `exhibit verify --identity`.")
	}
	return nil
}
