package verifycmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/version"
)

// packages lists the packages that the arguments name, and the other files in folders of packages.
// several is false if the only argument is itself a package.
func (c *Cmd) packages() (paths, skipped []string, several bool) {
	several = len(c.More) > 0
	for _, path := range append([]string{c.Package}, c.More...) {
		inside, others := packagesIn(path)
		if len(inside) == 0 {
			paths = append(paths, path)
			continue
		}
		paths, skipped, several = append(paths, inside...), append(skipped, others...), true
	}
	return paths, skipped, several
}

// packagesIn returns no package unless path is a folder of packages. An unpacked package
// is none, and nor is a folder whose only package is an unpacked one.
func packagesIn(path string) (packages, others []string) {
	entries, err := os.ReadDir(path)
	if err != nil || isUnpacked(path) {
		return nil, nil // the verifier says what is wrong with it, if anything
	}
	for _, e := range entries {
		inner, extension := filepath.Join(path, e.Name()), strings.ToLower(filepath.Ext(e.Name()))
		switch {
		case strings.HasPrefix(e.Name(), "."): // such as the ._NAME.zip that macOS leaves on a memory stick
		case (extension == ".zip" || extension == ".age") && !isPipe(inner) || isUnpacked(inner):
			packages = append(packages, inner)
		default:
			others = append(others, audit.Escape(inner))
		}
	}
	if len(packages) == 1 && isUnpacked(packages[0]) {
		return nil, nil
	}
	return packages, others
}

// isUnpacked also goes by the records, so that altered ones cannot pass as a stray file beside a true package.
func isUnpacked(path string) bool {
	return slices.ContainsFunc([]string{evidence.ManifestName, evidence.CSVName, evidence.JSONLName, evidence.WorkbookName}, func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	})
}

// isPipe reports whether opening path would wait for a writer.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

func (c *Cmd) executeSeveral(ctx context.Context, stdout, stderr io.Writer, paths, skipped []string) int {
	opts, err := c.allOptions(ctx)
	var members []verifier.Member
	if err == nil {
		members, err = verifier.VerifyEach(ctx, paths, opts)
	}
	if err != nil || ctx.Err() != nil {
		return c.conclude(ctx, stdout, stderr, verifier.Report{}, err)
	}
	joined := verifier.Join(members)
	if c.JSON {
		printLine(stdout, verdictOnAll(joined, skipped))
	} else {
		printJoined(stdout, joined, skipped)
		fmt.Fprint(stdout, Footer())
	}
	switch {
	case len(joined.Faults) > 0:
		return ExitRefused
	case !members[0].Trusted:
		return ExitUntrusted
	}
	return ExitVerified
}

// jointVerdict is what --json prints for several packages that have each passed. Its outcome is that of all together.
type jointVerdict struct {
	outcome
	*jointFacts
	// Faults lists all that keeps them from joining. Error is the first.
	Faults   []*verifier.Refusal `json:"faults,omitempty"`
	Packages []memberVerdict     `json:"packages"`
	Skipped  []string            `json:"skipped,omitempty"`

	VerifierVersion string `json:"verifier_version"`
}

type jointFacts struct {
	Tenant string `json:"tenant"`
	audit.Range
	Filter   audit.Filter       `json:"filter"`
	Erasures []verifier.Erasure `json:"erasures,omitempty"`
}

type memberVerdict struct {
	File string `json:"file"`
	verdict
}

func verdictOnAll(j verifier.Joined, skipped []string) jointVerdict {
	v := jointVerdict{Faults: j.Faults, Skipped: skipped, VerifierVersion: version.String()}
	for _, m := range j.Members {
		v.Packages = append(v.Packages, memberVerdict{File: m.Path, verdict: verdictOn(m.Report, nil)})
	}
	if len(j.Faults) > 0 {
		v.outcome = failed(j.Faults[0])
		return v
	}
	first := j.Members[0]
	v.outcome = passed(first.Trusted, j.Records, j.Erased, j.Completeness)
	v.jointFacts = &jointFacts{Tenant: first.Manifest.Tenant, Range: j.Range, Filter: first.Manifest.Filter, Erasures: j.Erasures.List()}
	return v
}
