package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// diffView lists the states that differ in the newer snapshot.
type diffView struct {
	table[*inspect.StateDiff]
	s          *snapshot
	scan       task
	difference *inspect.Difference
	report     report.Report
	err        error
}

func newDiffView(s *snapshot) view {
	v := &diffView{s: s}
	v.table = table[*inspect.StateDiff]{b: s.b, head: v.summary, details: v.describe, empty: "Comparing every row…"}
	return v
}

func (*diffView) crumb() string      { return "diff" }
func (v *diffView) hide()            { v.scan.stop() }
func (v *diffView) activity() string { return v.scan.activity("comparing") }

func (v *diffView) show() {
	if v.difference != nil {
		return
	}
	progress := follow(v.s.sp)
	fetch(v.b, &v.scan, func(ctx context.Context) (*inspect.Difference, error) {
		return inspect.Diff(ctx, v.s.sp, v.s.newer.sp, inspect.DiffOptions{Top: largestKeys})
	}, func(d *inspect.Difference, err error) {
		if v.difference, v.err, v.empty = d, err, ""; err != nil {
			return
		}
		v.report = d.Report()
		states := slices.DeleteFunc(slices.Clone(d.States), func(state *inspect.StateDiff) bool { return state.Status == inspect.Same })
		v.setReport(tableOf(v.report, "states"), func(row int) (string, *inspect.StateDiff, tone) {
			return states[row].Name(), states[row], changeTones[states[row].Status]
		})
	})
	v.scan.progress = progress
}

var changeTones = map[inspect.Change]tone{inspect.Added: good, inspect.Removed: bad}

// tableOf returns an empty table if the report has none with this key.
func tableOf(r report.Report, key string) report.Table {
	for _, table := range r.Tables {
		if table.Key == key {
			return table
		}
	}
	return report.Table{}
}

func (v *diffView) summary(width int) []string {
	lines := faint.wrap(storage.Base(v.s.path())+" → "+storage.Base(v.s.newer.path()), width)
	if v.err != nil {
		return append(lines, errorLines(v.err, width)...)
	}
	lines = append(lines, plain.wrap(strings.Join(v.report.Notes, " "), width)...)
	if operators := tableOf(v.report, "operators").Rows; len(operators) > 0 {
		lines = append(lines, faint.paint(report.Counted(len(operators), "operator")+" changed; i shows how."))
	}
	return append(append(lines, findingLines(v.report.Findings, width)...), "")
}

func (v *diffView) describe(state *inspect.StateDiff, width int) []string {
	var grown []gridRow
	for _, key := range v.difference.Grown {
		if key.Operator == state.Operator && key.State == state.State && len(grown) < 5 {
			grown = append(grown, gridRow{cells: []report.Cell{report.Text(shorten(key.Key)), report.Bytes(key.Bytes)}})
		}
	}
	return paragraphs(append(strong.wrap(state.Name(), width), warn.wrapAll("", state.TypeChanges, width)...), smallTable(width, grown, "KEY", "GROWTH"))
}

func (v *diffView) result() (result, error) {
	if v.difference == nil && v.err == nil {
		return nil, errUnfinished
	}
	return v.difference, v.err
}

func (v *diffView) bindings() []binding {
	s, d := v.s, v.difference
	if d == nil {
		return nil
	}
	return v.table.bindings(
		v.opens("rows", "show the rows that differ", func(state *inspect.StateDiff) { s.b.push(newRowDiffsView(s, state)) }),
		bind("t", "grown keys", "show the keys that grew most", v.showGrown),
		bind("i", "report", "show the whole report", func() {
			s.b.push(newReportView(s, "diff", func(context.Context) (result, error) { return d, nil }, s.newer.path()))
		}),
		s.copyCommand("diff", func() []string { return []string{s.newer.path()} }),
		s.saveReport("diff", ready(v.result)))
}

func (v *diffView) showGrown() {
	grown := newChooser(v.b, "grown keys", "rows", "show the key's rows in the newer snapshot", func(key inspect.KeyGrowth) {
		v.s.newer.jumpTo(report.Location{Operator: key.Operator.String(), State: key.State, Key: string(key.Key)})
	})
	grown.empty = "No key grew."
	grown.setReport(tableOf(v.report, "keys"), func(row int) (string, inspect.KeyGrowth, tone) {
		key := v.difference.Grown[row]
		return key.Label + key.State + string(key.Key), key, plain
	})
	v.b.push(grown)
}
