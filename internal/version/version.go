// Package version says which source a program was built from.
package version

import (
	"runtime"
	"runtime/debug"
)

// linked is set by make, from scripts/version.sh. A plain `go build` leaves it empty.
var linked string

// String returns a tag such as v2.0.0, or else a version with the commit's time and hash. It ends
// in "+dirty" if files were edited, and is "(devel)" if nothing is known.
func String() string {
	if linked != "" {
		return linked
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Describe returns the version for a report, with that of Go, which is needed to build the same bytes again.
func Describe() string { return "Exhibit " + String() + ", built with " + runtime.Version() }
