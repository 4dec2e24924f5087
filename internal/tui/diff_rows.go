package tui

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
)

// diffPageRows is how many differing rows are held. A comparison yields them in no order, so each page compares again, and keeps those next in line.
const diffPageRows = 2000

// rowDiff is what is kept of a row that differs. Its size is bounded, whatever the row's.
type rowDiff struct {
	change  inspect.Change
	key     string // empty if there is none, or it is too long to keep
	place   string
	details []string
}

// rowDiffsView lists the rows of one state that differ.
type rowDiffsView struct {
	table[rowDiff]
	s     *snapshot
	state *inspect.StateDiff
	scan  task
	done  bool
	// ends has the ID of the last row of each earlier page.
	ends []string
	err  error
}

func newRowDiffsView(s *snapshot, state *inspect.StateDiff) *rowDiffsView {
	v := &rowDiffsView{s: s, state: state}
	v.table = table[rowDiff]{b: s.b, head: v.summary, details: func(row rowDiff, width int) []string {
		return append(strong.wrap(row.place, width), plain.wrapAll("", row.details, width)...)
	}}
	return v
}

func (v *rowDiffsView) crumb() string    { return v.state.Name() }
func (v *rowDiffsView) hide()            { v.scan.stop() }
func (v *rowDiffsView) activity() string { return v.scan.activity("comparing") }

func (v *rowDiffsView) compare(ctx context.Context, visit func(*inspect.RowDiff) error) error {
	_, err := inspect.Diff(ctx, v.s.sp, v.s.newer.sp, inspect.DiffOptions{Operator: v.state.Operator.String(), State: v.state.State, Rows: func(row *inspect.RowDiff) error {
		if row.State != v.state.State { // The coordinator's state has no name to ask for it by.
			return nil
		}
		return visit(row)
	}})
	return err
}

func (v *rowDiffsView) show() {
	if v.done {
		return
	}
	var after string
	if len(v.ends) > 0 {
		after = v.ends[len(v.ends)-1]
	}
	columns, progress := []string{"CHANGE", "ROW", "DIFFERENCE"}, follow(v.s.sp)
	v.scan.start(v.b, func(ctx context.Context, post func(posted)) posted {
		const patience = 200 * time.Millisecond
		var items []item[rowDiff]
		var limit string // the last ID of a full page
		var shownAt time.Time
		trim := func() []item[rowDiff] {
			slices.SortFunc(items, func(a, b item[rowDiff]) int { return strings.Compare(a.id, b.id) })
			if len(items) >= diffPageRows {
				items, limit = items[:diffPageRows], items[diffPageRows-1].id
			}
			return slices.Clone(items)
		}
		err := v.compare(ctx, func(row *inspect.RowDiff) error {
			id := diffID(row)
			if id <= after || limit != "" && id > limit {
				return nil
			}
			kept := keepDiff(row)
			cells := []report.Cell{report.Text(string(row.Change)), report.Text(kept.place), report.Text(strings.Join(kept.details, ", "))}
			if items = append(items, item[rowDiff]{gridRow{cells, changeTones[row.Change]}, id, kept}); len(items) >= 2*diffPageRows || time.Since(shownAt) > patience {
				early := trim()
				post(func() { v.set(columns, early) })
				shownAt = time.Now()
			}
			return nil
		})
		page := trim()
		return func() {
			v.done, v.err = true, err
			v.set(columns, page)
		}
	})
	v.scan.progress = progress
}

// diffID orders rows by their place. Its hash parts those whose places are the same, or begin so.
func diffID(row *inspect.RowDiff) string {
	var index int64
	if row.Index != nil {
		index = *row.Index
	}
	return fmt.Sprintf("%s\x00%s\x00%s\x00%016x%016x", shorten(row.Key), shorten(row.Namespace), shorten(row.MapKey), index, xxh3.Hash(row.AppendJSON(nil)))
}

func (v *rowDiffsView) total() int64 { return v.state.Added + v.state.Removed + v.state.Changed }

func (v *rowDiffsView) turn(forward bool) {
	switch {
	case forward && v.done && len(v.all) == diffPageRows && int64((len(v.ends)+1)*diffPageRows) < v.total():
		v.ends = append(v.ends, v.all[diffPageRows-1].id)
	case !forward && len(v.ends) > 0:
		v.ends = v.ends[:len(v.ends)-1]
	default:
		return
	}
	v.done, v.moved, v.cursor.at = false, false, 0
	v.set(v.columns, nil)
	v.show()
}

func keepDiff(row *inspect.RowDiff) rowDiff {
	const mostFields = 12
	kept := rowDiff{change: row.Change}
	if len(row.Key) <= largestKeptRow {
		kept.key = string(row.Key)
	}
	var place []string
	for _, part := range [][]byte{row.Key, row.Namespace, row.MapKey} {
		if part != nil {
			place = append(place, shorten(part))
		}
	}
	if row.Index != nil {
		place = append(place, fmt.Sprintf("[%d]", *row.Index))
	}
	kept.place = strings.Join(place, " ")
	change := func(old, now []byte) string {
		return cmp.Or(shorten(old), "absent") + " → " + cmp.Or(shorten(now), "absent")
	}
	switch {
	case row.Timestamp != nil:
		kept.details = []string{"fires at " + report.Time(*row.Timestamp).Text}
	case row.Change != inspect.Changed:
		kept.details = []string{shorten(row.Old) + shorten(row.New)}
	case len(row.Fields) == 0:
		kept.details = []string{change(row.Old, row.New)}
	}
	for _, field := range row.Fields[:min(len(row.Fields), mostFields)] {
		kept.details = append(kept.details, shorten([]byte(field.Path))+": "+change(field.Old, field.New))
	}
	if more := len(row.Fields) - mostFields; more > 0 {
		kept.details = append(kept.details, "and "+report.Counted(more, "more field"))
	}
	return kept
}

func (v *rowDiffsView) summary(width int) []string {
	if v.err != nil {
		return errorLines(v.err, width)
	}
	text := report.Counted(v.total(), "differing row")
	if before := len(v.ends) * diffPageRows; v.total() > diffPageRows {
		text += fmt.Sprintf("; here from %s on, and n and N turn the page", report.Count(before+1))
	}
	if !v.done {
		text += warn.paint(" (partial)")
	}
	return []string{text}
}

func (v *rowDiffsView) bindings() []binding {
	s := v.s
	return v.table.bindings(
		v.opens("key's rows", "show the key's rows, in the older snapshot if the row was removed", func(row rowDiff) {
			side := s.newer
			if row.change == inspect.Removed {
				side = s
			}
			side.jumpTo(report.Location{Operator: v.state.Operator.String(), State: v.state.State, Key: row.key})
		}),
		bind("n", "", "show the next page of rows", func() { v.turn(true) }),
		bind("N", "", "show the previous page of rows", func() { v.turn(false) }),
		s.copyCommand("diff", func() []string {
			return []string{s.newer.path(), "--operator", v.state.Operator.String(), "--state", v.state.State, "--rows"}
		}),
		bind("w", "write", "write all the rows that differ to a file", func() { s.askFile("diff.jsonl", "As diff --rows prints them.", v.write) }))
}

func (v *rowDiffsView) write(ctx context.Context, file string, w io.Writer) (string, error) {
	out, rows := bufio.NewWriter(w), 0
	err := v.compare(ctx, func(row *inspect.RowDiff) error {
		rows++
		_, err := out.Write(append(row.AppendJSON(out.AvailableBuffer()), '\n'))
		return err
	})
	return fmt.Sprintf("Wrote %s to %s.", report.Counted(rows, "row"), file), cmp.Or(err, out.Flush())
}
