package workbook

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const coverViews = `<sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><sheetViews><sheetView showGridLines="0" tabSelected="1" workbookViewId="0"/></sheetViews>`

// cover makes the first sheet. Its words are part of the format.
func (l *layout) cover() {
	l.beginSheet(1, coverViews, []column{{width: 22}, {width: 120}})
	row, damaged := l.coverRow, len(l.Damage) > 0
	if damaged {
		row("DAMAGED", "The stored events did not match the log's signed ledger. This workbook proves nothing.")
	}
	if l.Erased > 0 {
		row("ERASED", "Events of the range that were erased on purpose, whatever the filter, and are not here: "+strconv.FormatInt(l.Erased, 10))
	}
	filter := "None"
	if l.Query != "" {
		filter = "Only events that match: " + showInvisible(l.Query)
	}
	row("Audit log", l.Tenant)
	row("From (included)", l.From.String())
	row("To (not included)", l.To.String())
	row("Filter", filter)
	row("Events", strconv.FormatInt(l.events, 10))
	if p := l.Options.Part; p != nil { // Part.String is free to change
		row("Part", fmt.Sprintf("%d of %d, which together run from %s to %s", p.Number, p.Count, p.Whole.From, p.Whole.To))
	}
	if !damaged {
		row("Cut-off", l.CutOff.String())
	}
	row("Local time zone", l.TZ)
	row("Requested by", l.RequestedBy)
	row("Reason", l.Reason)
	row("Export", l.ExportID)
	if !damaged {
		l.instructions()
	}
	last := cellRef{l.widest, l.at.row}
	l.at = cellRef{}
	l.put(`</sheetData><pageSetup fitToHeight="0"/>` + endSheet(last))
	l.end()
}

func (l *layout) instructions() {
	row := l.coverRow
	row("", "")
	row("How to verify", "Open exhibit-verify.html in a browser, and give it the whole package and the sender's key file.")
	row("", "Or run: exhibit-verify PACKAGE.zip --key KEYS.pem")
	row("", "Get the verifier from a source other than the sender, and the key file by another way than the package.")
	row("", "The verifier checks every cell, and says whether events could be missing. Rely on it, not on this sheet.")
	row("", "Saving this file changes it, and the check then fails. Work on a copy.")
	row("", "")
	row("How to read", "The events follow on the next sheets, oldest first. Those sealed after the cut-off are not included.")
	row("", "Every value is text. Times that end in Z are UTC. A value too long for a cell goes on at the end of its row.")
}

// coverRow gives a long text one row for each line. Wrapped in one cell, the end of a query could be
// hidden: LibreOffice does not fit a row to its text, and a fixed height cannot suit every font.
func (l *layout) coverRow(label, text string) {
	for shown := label; ; shown = label + continued {
		var line string
		line, text = cutLine(text)
		l.beginRow()
		l.cell(shown, labelStyle)
		l.cell(line, textStyle)
		l.endRow()
		if text == "" {
			return
		}
	}
}

const maxLineRunes = 110

// cutLine splits off as much as a line takes, up to its last space if it has one.
func cutLine(text string) (line, rest string) {
	runes := 0
	for end := range text {
		if runes++; runes > maxLineRunes {
			end = cmp.Or(strings.LastIndexByte(text[:end], ' ')+1, end)
			return text[:end], text[end:]
		}
	}
	return text, ""
}

// invisible is a fixed list, because the tables of package unicode grow with each version.
var invisible = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x0000, Hi: 0x001F, Stride: 1}, {Lo: 0x007F, Hi: 0x009F, Stride: 1}, {Lo: 0x00AD, Hi: 0x00AD, Stride: 1},
		{Lo: 0x034F, Hi: 0x034F, Stride: 1}, {Lo: 0x061C, Hi: 0x061C, Stride: 1}, {Lo: 0x115F, Hi: 0x1160, Stride: 1},
		{Lo: 0x17B4, Hi: 0x17B5, Stride: 1}, {Lo: 0x180B, Hi: 0x180F, Stride: 1}, {Lo: 0x200B, Hi: 0x200F, Stride: 1},
		{Lo: 0x2028, Hi: 0x202E, Stride: 1}, {Lo: 0x2060, Hi: 0x206F, Stride: 1}, {Lo: 0x3164, Hi: 0x3164, Stride: 1},
		{Lo: 0xFE00, Hi: 0xFE0F, Stride: 1}, {Lo: 0xFEFF, Hi: 0xFEFF, Stride: 1}, {Lo: 0xFFA0, Hi: 0xFFA0, Stride: 1},
		{Lo: 0xFFF0, Hi: 0xFFFB, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0x1BCA0, Hi: 0x1BCA3, Stride: 1}, {Lo: 0x1D173, Hi: 0x1D17A, Stride: 1}, {Lo: 0xE0000, Hi: 0xE0FFF, Stride: 1}},
}

// showInvisible spells out the characters with which a query or a path could look like another.
func showInvisible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.Is(invisible, r) {
			fmt.Fprintf(&b, "<%U>", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
