package tui

import (
	"strings"

	"github.com/stateinspect/stateinspect/report"
)

// gridRow is a line of a grid. One that has a single cell spans all columns.
type gridRow struct {
	cells []report.Cell
	tone  tone
}

// grid lays rows out in columns. It measures only what it draws, and a column never narrows again,
// so that a frame costs the same for any number of rows and scrolling does not jitter.
type grid struct {
	columns []string
	widths  []int
	numeric []bool
	bar     int // the column of bars, or -1
}

func newGrid(columns ...string) grid {
	return grid{columns, make([]int, len(columns)), make([]bool, len(columns)), -1}
}

// atLeast marks a count or size that a scan is still adding to.
func atLeast(cell report.Cell) report.Cell {
	cell.Text = "≥"
	return cell
}

func cellText(cell report.Cell) string {
	if cell.Numeric() {
		return cell.Text + cell.String()
	}
	return cell.String()
}

const (
	gutter    = 2 // before the first column, for the cursor's mark
	columnGap = 2
)

// draw returns the headings, and then a line for each row. The one at index current has the cursor.
func (g *grid) draw(rows []gridRow, current, width int) []string {
	g.measure(rows)
	widths := g.fit(width - gutter - 1)
	var headings []string
	for i, column := range g.columns {
		headings = append(headings, g.align(report.Escape(column), i, widths[i]))
	}
	lines := []string{spaces(gutter) + faint.paint(strings.Join(headings, spaces(columnGap)))}
	for i, row := range rows {
		lines = append(lines, g.drawRow(row, i == current, widths, width))
	}
	return lines
}

func (g *grid) measure(rows []gridRow) {
	for i, column := range g.columns {
		g.widths[i] = max(g.widths[i], widthOf(column))
	}
	for _, row := range rows {
		if len(row.cells) != len(g.columns) {
			continue
		}
		for i, cell := range row.cells {
			if cell.Unit == report.UnitBar {
				g.bar, g.widths[i] = i, report.BarWidth
			}
			g.widths[i], g.numeric[i] = max(g.widths[i], widthOf(cellText(cell))), g.numeric[i] || cell.Numeric()
		}
	}
}

// fit narrows the widest text until the columns fit. Numbers are never cut, and the last column gives way first.
func (g *grid) fit(room int) []int {
	const narrowest = 4
	widths, excess := make([]int, len(g.widths)), columnGap*(len(g.widths)-1)-room
	for i, width := range g.widths {
		widths[i] = width
		if !g.numeric[i] {
			widths[i] = min(width, room)
		}
		excess += widths[i]
	}
	claim := func(i int) int {
		if i == g.bar {
			return 4 * widths[i] // A bar says as much at half its length.
		}
		return widths[i]
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i := range widths {
			if !g.numeric[i] && widths[i] > narrowest && (widest < 0 || claim(i) >= claim(widest)) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

func (g *grid) align(text string, column, width int) string {
	if g.numeric[column] {
		return spaces(width-widthOf(text)) + text
	}
	return pad(text, width)
}

func (g *grid) drawRow(row gridRow, current bool, widths []int, width int) string {
	mark, tone := spaces(gutter), row.tone
	if current {
		mark, tone = "› ", selected
	}
	if len(row.cells) != len(g.columns) {
		return tone.paint(pad(mark+row.cells[0].String(), width))
	}
	// A bar is never drawn reversed, where it would read as its own complement.
	done, text := "", mark
	for i, cell := range row.cells {
		if cell.Unit == report.UnitBar {
			cell.Number *= float64(widths[i]) / report.BarWidth
			done, text = done+tone.paint(text[:len(text)-1])+" "+accent.paint(pad(cell.String(), widths[i]))+" ", " "
		} else {
			text += g.align(cellText(cell), i, widths[i]) + spaces(columnGap)
		}
	}
	if text = strings.TrimRight(text, " "); current && text != "" {
		text = pad(text, width-widthOf(done))
	}
	return done + tone.paint(text)
}

// smallTable draws all its rows, and no cursor.
func smallTable(width int, rows []gridRow, columns ...string) []string {
	if len(rows) == 0 {
		return nil
	}
	g := newGrid(columns...)
	return g.draw(rows, -1, width)
}
