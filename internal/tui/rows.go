package tui

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/export"
	"github.com/stateinspect/stateinspect/savepoint/filter"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// rowsView pages through the rows of a selection.
type rowsView struct {
	s      *snapshot
	sel    selection
	window *window
	pane   pane
	// used are the columns that some row has filled.
	used    []int
	grid    grid
	opening task
	fields  []string // for the filter's prompt
}

func newRowsView(s *snapshot, sel selection) *rowsView {
	return &rowsView{s: s, sel: sel, window: &window{b: s.b, sp: s.sp, sel: sel, atStart: true}}
}

func (v *rowsView) crumb() string { return v.sel.place() + v.s.side }
func (v *rowsView) show()         { v.window.readAhead() }

func (v *rowsView) hide() {
	v.window.close()
	v.opening.stop()
}

func (v *rowsView) activity() string {
	switch w := v.window; {
	case v.opening.running:
		return v.opening.activity("opening")
	case w.bySize:
		return w.scan.activity("sorting")
	case v.sel.where != "" || v.sel.key != "":
		return w.scan.activity("searching")
	case w.scan.running:
		return "reading…"
	}
	return ""
}

func (v *rowsView) bindings() []binding {
	s := v.s
	own := []binding{
		bind("enter l right", "open", "unfold the row, with its bytes", v.withRow(func(row *savepoint.Row) { s.b.push(newValueView(s, row)) })),
		bind("/", "where", "filter the rows, as --where does", v.askWhere),
		s.jumpBinding(v.sel),
		bind("s", "sort", "put the largest rows first, or go back to the stored order", func() {
			v.window.pause()
			v.window.bySize = !v.window.bySize
			v.window.restart(false)
		}),
		bind("y", "copy", "copy the row as JSON", v.withRow(s.b.copyRow)),
		s.copyCommand("dump", v.sel.args),
		bind("w", "write", "write all these rows to a file", v.askExport),
		bind("a", "", "show the row's key in all states of its operator", v.withRow(v.showKey)),
	}
	if v.sel.where != "" {
		own = append(own, bind("esc", "", "clear the filter", func() { _ = v.setWhere("") }))
	}
	return slices.Concat(own, v.window.bindings(func() { v.pane.top = 0 }), v.pane.bindings())
}

// withRow makes a key's action of something to do with the whole row under the cursor.
func (v *rowsView) withRow(do func(*savepoint.Row)) func() {
	return func() {
		switch e, ok := v.window.current(); {
		case !ok:
		case e.err != nil:
			v.s.b.complain(e.err)
		case e.row != nil:
			do(e.row.Clone())
		default:
			source := v.window.source
			fetch(v.s.b, &v.opening, func(ctx context.Context) (*savepoint.Row, error) { return source.whole(ctx, e.position) }, func(row *savepoint.Row, err error) {
				if err != nil {
					v.s.b.complain(err)
					return
				}
				do(row)
			})
		}
	}
}

func (v *rowsView) showKey(row *savepoint.Row) {
	switch key, err := row.Key(); {
	case err != nil:
		v.s.b.complain(err)
	case !row.State.Kind.Keyed():
		v.s.b.say("This row has no key.")
	default:
		v.s.b.push(newRowsView(v.s, selection{op: row.Operator, key: key.String()}))
	}
}

// largestCopied is about what terminals accept for the clipboard.
const largestCopied = 64 << 10

func (b *browser) copyRow(row *savepoint.Row) {
	if row.Size() > largestCopied {
		b.complain(fmt.Errorf("a row of %s is too large for the clipboard; w writes it to a file", report.Bytes(row.Size())))
	} else if text, err := row.AppendJSON(nil); err != nil {
		b.complain(err)
	} else {
		b.copy(string(text), "Copied the row.")
	}
}

func (v *rowsView) askWhere() {
	if e, _ := v.window.current(); e.state != nil {
		v.fields = fieldsOf(e.state)
	}
	v.s.b.ask("where:", v.sel.where, report.Escape(`As in --where, such as key == "a". `+strings.Join(v.fields, " ")), v.setWhere)
}

// fieldsOf names what a filter can ask about a state's rows, down to the fields of its records: "value.cents .coupon key".
func fieldsOf(state *savepoint.State) (names []string) {
	for part, shape := range slices.Backward(shapesOf(state)) {
		if name := savepoint.Part(part).String(); shape != nil && len(shape.Fields) == 0 {
			names = append(names, name)
		} else if shape != nil {
			for _, field := range shape.Fields {
				names, name = append(names, name+"."+field.Name), ""
			}
		}
	}
	return names
}

func (v *rowsView) setWhere(expression string) (err error) {
	sel := v.sel
	if sel.where, sel.filter = expression, nil; expression != "" {
		if sel.filter, err = filter.Compile(expression); err != nil {
			return err
		}
	}
	v.window.close()
	v.sel, v.window = sel, &window{b: v.s.b, sp: v.s.sp, sel: sel, bySize: v.window.bySize}
	v.window.restart(false)
	return nil
}

func (v *rowsView) askExport() {
	sp, sel := v.s.sp, v.sel
	v.s.askPath("rows.jsonl", "All these rows, unsorted, as .jsonl, .csv or .parquet.", func(ctx context.Context, file string) (string, error) {
		out := export.Output{Location: file, Format: export.Format(strings.ToLower(strings.TrimPrefix(path.Ext(file), ".")))}
		if out.Format != export.FormatCSV && out.Format != export.FormatParquet {
			out.Format = export.FormatJSONLines
		}
		written, err := export.Save(ctx, sp, sel.query(ctx, sp), out, export.Options{})
		confirmation := fmt.Sprintf("Wrote %s to %s.", report.Counted(written.Rows, "row"), storage.Redact(file))
		for _, finding := range written.Findings {
			confirmation += fmt.Sprintf(" Rows of %s are missing: %s", finding.Location, finding.Problem)
		}
		return confirmation, err
	})
}
