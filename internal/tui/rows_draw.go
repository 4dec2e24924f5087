package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func (v *rowsView) draw(width, height int) []string {
	w := v.window
	head := []string{" " + v.whereabouts()}
	switch {
	case w.err != nil:
		return indent(" ", append([]string{""}, errorLines(w.err, width-2)...))
	case len(w.entries) == 0 && v.sel.filter != nil && v.sel.filter.Misfit() != "":
		return paragraphs(head, indent(" ", warn.wrap("Check the expression: "+v.sel.filter.Misfit()+".", width-2)))
	case len(w.entries) == 0:
		return head
	}
	wanted := height
	if w.atStart && w.atEnd {
		wanted = len(w.entries) + 1
	}
	return append(head, v.pane.arrange(width, height-1, wanted, v.drawRows, func(paneWidth int) content {
		e, _ := w.current()
		switch {
		case e.err != nil:
			return contentOf(errorLines(e.err, paneWidth))
		case e.row == nil || width < wideScreen && wanted > height/2: // On a small screen the rows come first.
			return content{}
		}
		return contentOf(newTree(e.row.Clone()).text(paneWidth))
	})...)
}

// whereabouts is such as "row 12 of 1,050, largest first".
func (v *rowsView) whereabouts() string {
	w := v.window
	var text string
	switch number, total := w.offset+int64(w.cursor.at)+1, v.total(); {
	case len(w.entries) == 0 && w.scan.running:
		text = "no rows yet"
	case len(w.entries) == 0:
		text = "no rows"
	case w.offset < 0 && total.Unit == report.UnitUnknown:
		text = fmt.Sprintf("row %s from the end", report.Count(1-number))
	case w.offset < 0:
		text = fmt.Sprintf("row %s of %s", report.Count(int64(total.Number)+number), total)
	default:
		text = fmt.Sprintf("row %s of %s", report.Count(number), total)
	}
	if v.sel.state != "" && v.sel.place() != v.sel.state {
		text += " in " + report.Escape(v.sel.state)
	}
	if slices.ContainsFunc(w.entries, func(e entry) bool { return e.err != nil }) {
		text += bad.paint(", counting errors")
	}
	if w.bySize {
		text += ", largest first"
	}
	if v.sel.where != "" {
		text += warn.paint(" where "+report.Escape(v.sel.where)) + faint.paint("; esc shows all")
		if opaque := v.sel.filter.OpaqueRows(); opaque > 0 {
			text += bad.paint("; opaque values cannot match")
		}
	}
	return text
}

// total is the number of rows, if the pager has come to the end or the census has counted them.
func (v *rowsView) total() report.Cell {
	w := v.window
	if w.atEnd && w.offset >= 0 {
		return report.Count(w.offset + int64(len(w.entries)))
	}
	if t := v.s.census.tallies[v.sel.op]; t != nil && t.exact() && v.sel == (selection{op: v.sel.op, state: v.sel.state}) && v.sel.state != "" {
		var rows int64
		for _, state := range t.stats.States {
			if state.State == v.sel.state {
				rows += state.Rows
			}
		}
		return report.Count(rows)
	}
	return report.Unknown()
}

func (v *rowsView) drawRows(width, height int) []string {
	w := v.window
	first, end := w.cursor.visible(len(w.entries), height-1)
	v.useColumns(w.entries[first:end])
	var rows []gridRow
	for _, e := range w.entries[first:end] {
		if e.err != nil {
			rows = append(rows, gridRow{[]report.Cell{report.Text("error: " + storage.Redact(e.err.Error()))}, bad})
			continue
		}
		var row gridRow
		for _, column := range v.used {
			row.cells = append(row.cells, v.cell(e, column))
		}
		rows = append(rows, row)
	}
	return v.grid.draw(rows, w.cursor.at-first, width)
}

func (v *rowsView) cell(e entry, column int) report.Cell {
	text := e.cells[column]
	switch column {
	case columnSize:
		return report.Bytes(e.size)
	case columnSubtask, columnGroup, columnIndex:
		if n, err := strconv.Atoi(text); err == nil {
			return report.Number(n)
		}
	case columnState:
		if v.sel.op != nil {
			text = strings.TrimPrefix(text, v.sel.op.Label()+"/")
		}
	}
	return report.Text(text)
}

// useColumns leaves out the columns that are empty, or that would repeat the breadcrumb.
func (v *rowsView) useColumns(entries []entry) {
	var used []int
	var headings []string
	for column, heading := range rowColumns {
		filled := slices.ContainsFunc(entries, func(e entry) bool { return e.cells[column] != "" })
		known := column == columnState && v.sel.stateName() != "" || column == columnKey && v.sel.key != ""
		if column >= columnSize || slices.Contains(v.used, column) || filled && !known {
			used, headings = append(used, column), append(headings, heading)
		}
	}
	if len(used) != len(v.used) {
		v.used, v.grid = used, newGrid(headings...)
	}
}
