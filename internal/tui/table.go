package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/report"
)

// item is a row of a table, and the thing that it stands for.
type item[T any] struct {
	gridRow
	// id keeps the cursor on the thing while rows come in and change places.
	id    string
	thing T
}

// table is a list to sort, filter and pick from. Views embed it.
type table[T any] struct {
	b *browser
	// head and details, if set, give the lines above the table and those of its pane.
	head    func(width int) []string
	details func(thing T, width int) []string
	// empty stands in for the rows while there are none.
	empty string

	columns    []string
	all, shown []item[T]
	grid       grid
	cursor     cursor
	pane       pane
	moved      bool // until then the cursor stays on the first row, whichever that becomes
	sortBy     int  // a column counted from 1, or 0 for the order given
	filter     string
}

// set replaces the rows.
func (t *table[T]) set(columns []string, items []item[T]) {
	if !slices.Equal(columns, t.columns) {
		t.columns, t.grid, t.sortBy = columns, newGrid(slices.Clone(columns)...), 0
	}
	t.all = items
	t.arrange()
}

// setReport shows a table of a report. thing says what the row at an index stands for.
func (t *table[T]) setReport(from report.Table, thing func(row int) (id string, thing T, tone tone)) {
	items := make([]item[T], len(from.Rows))
	for i, cells := range from.Rows {
		items[i].cells = cells
		items[i].id, items[i].thing, items[i].tone = thing(i)
	}
	t.set(from.Columns, items)
}

func (t *table[T]) arrange() {
	var id string
	if t.moved && t.cursor.at < len(t.shown) {
		id = t.shown[t.cursor.at].id
	}
	t.shown = slices.Clone(t.all)
	if needle := strings.ToLower(t.filter); needle != "" {
		matches := func(cell report.Cell) bool { return strings.Contains(strings.ToLower(cell.String()), needle) }
		t.shown = slices.DeleteFunc(t.shown, func(row item[T]) bool { return !slices.ContainsFunc(row.cells, matches) })
	}
	copy(t.grid.columns, t.columns)
	if column := t.sortBy - 1; column >= 0 {
		t.grid.columns[column] += "↓"
		slices.SortStableFunc(t.shown, func(a, b item[T]) int {
			x, y := a.cells[column], b.cells[column]
			return cmp.Or(cmp.Compare(y.Number, x.Number), strings.Compare(x.Text, y.Text))
		})
	}
	if at := slices.IndexFunc(t.shown, func(row item[T]) bool { return row.id == id }); t.moved && at >= 0 {
		t.cursor.at = at
	}
	t.cursor.at = clamp(t.cursor.at, len(t.shown))
}

func (t *table[T]) current() (thing T, ok bool) {
	if len(t.shown) == 0 {
		return thing, false
	}
	return t.shown[t.cursor.at].thing, true
}

// withCurrent makes a key's action of something to do with the selection, which then stays put.
func (t *table[T]) withCurrent(do func(T)) func() {
	return func() {
		if thing, ok := t.current(); ok {
			t.moved = true
			do(thing)
		}
	}
}

// opens binds the keys that go in.
func (t *table[T]) opens(label, help string, open func(T)) binding {
	return bind("enter l right", label, help, t.withCurrent(open))
}

// bindings puts a view's own keys before those of every table.
func (t *table[T]) bindings(own ...binding) []binding {
	own = append(own,
		bind("/", "filter", "show only the rows that contain a text", t.askFilter),
		bind("s", "sort", "sort by the next column", t.sortByNext),
		bind("y", "", "copy the row", t.copyRow))
	if t.filter != "" {
		own = append(own, bind("esc", "", "clear the filter", func() { t.setFilter("") }))
	}
	return slices.Concat(own, t.cursor.bindings(len(t.shown), func() { t.moved, t.pane.top = true, 0 }), t.pane.bindings())
}

func (t *table[T]) askFilter() {
	t.b.ask("filter:", t.filter, "Any part of a row, in either case.", func(string) error { return nil }).preview = t.setFilter
}

func (t *table[T]) setFilter(text string) {
	t.filter = text
	t.arrange()
}

func (t *table[T]) sortByNext() {
	for t.sortBy++; t.sortBy <= len(t.columns) && t.columns[t.sortBy-1] == ""; {
		t.sortBy++
	}
	t.sortBy %= len(t.columns) + 1
	t.moved, t.cursor.at = false, 0
	t.arrange()
}

func (t *table[T]) copyRow() {
	if len(t.shown) == 0 {
		return
	}
	var texts []string
	for _, cell := range t.shown[t.cursor.at].cells {
		if cell.Unit != report.UnitBar {
			texts = append(texts, cellText(cell))
		}
	}
	t.b.copy(strings.Join(texts, "\t"), "Copied the row.")
}

func (t *table[T]) draw(width, height int) []string {
	var head []string
	if t.head != nil {
		head = indent(" ", t.head(width-2))
		head = head[:min(len(head), height/2)]
	}
	if t.filter != "" {
		head = append(head, " "+warn.paint(fmt.Sprintf("%d of %d contain %q; esc shows all", len(t.shown), len(t.all), t.filter)))
	}
	if t.details == nil || len(t.shown) == 0 {
		return append(head, t.drawRows(width, height-len(head))...)
	}
	return append(head, t.pane.arrange(width, height-len(head), len(t.shown)+1, t.drawRows, func(width int) content {
		return contentOf(t.details(t.shown[t.cursor.at].thing, width))
	})...)
}

func (t *table[T]) drawRows(width, height int) []string {
	if len(t.all) == 0 {
		return append([]string{""}, indent("  ", faint.wrap(t.empty, width-4))...)
	}
	room := height - 1
	if len(t.shown) > room {
		room--
	}
	first, end := t.cursor.visible(len(t.shown), room)
	var rows []gridRow
	for _, row := range t.shown[first:end] {
		rows = append(rows, row.gridRow)
	}
	lines := t.grid.draw(rows, t.cursor.at-first, width)
	if len(rows) < len(t.shown) {
		lines = append(lines, faint.paint(fmt.Sprintf("  %s of %s", report.Count(t.cursor.at+1), report.Count(len(t.shown)))))
	}
	return lines
}
