package main

import (
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifycmd"
)

const (
	rowsShown     = 20
	maxCellLength = 200
)

// result is the command's exit status and output, with what the page adds.
type result struct {
	Status int `json:"status"`
	// Verdict is the first line of the output, and Sections the rest.
	Verdict  string    `json:"verdict"`
	Sections []section `json:"sections"`
	// Rows has the columns' names and the first events, and is empty unless the package passed.
	Rows [][]string `json:"rows"`
	Time string     `json:"time"`
}

func check(c *verifycmd.Cmd) result {
	var first earliest
	var output strings.Builder
	c.OnRow = first.add
	r := result{Status: c.Execute(&output, &output), Time: time.Now().UTC().Format(time.RFC3339)}
	// The page names the verifier under "About this check".
	verdict, rest, _ := strings.Cut(strings.TrimSuffix(output.String(), verifycmd.Footer()), "\n")
	if r.Status == verifycmd.ExitRefused || r.Status == verifycmd.ExitUsage {
		// A reason can start with a file's name, which can look like any layout. So it is taken as it is.
		var reasons string
		reasons, rest, _ = strings.Cut(strings.Trim(rest, "\n"), "\n\n")
		if reasons != "" {
			r.Sections = []section{{Paragraphs: strings.Split(reasons, "\n")}}
		}
	}
	r.Verdict, r.Sections = verdict, append(r.Sections, sectionsOf(rest)...)
	if r.Status == verifycmd.ExitVerified && len(first) > 0 {
		r.Rows = [][]string{{"Time (UTC)", "Actor", "Action", "Status", "Target type", "Target", "Id"}}
		for _, row := range first {
			r.Rows = append(r.Rows, row.cells)
		}
	}
	return r
}

// earliest keeps the first rows by time, in whichever order several packages are checked.
type earliest []row

type row struct {
	audit.Key
	cells []string
}

func (rows *earliest) add(e *audit.Event) {
	i, _ := slices.BinarySearchFunc(*rows, e.Key, row.Compare)
	if i == rowsShown {
		return
	}
	cells := []string{e.Time.String()}
	for _, text := range []string{e.Actor, e.Action, e.Status, e.TargetType, e.TargetID, e.ID} {
		if runes := []rune(text); len(runes) > maxCellLength {
			text = string(runes[:maxCellLength]) + "…"
		}
		cells = append(cells, audit.Escape(text))
	}
	*rows = slices.Insert(*rows, i, row{e.Key, cells})
	*rows = (*rows)[:min(len(*rows), rowsShown)]
}
