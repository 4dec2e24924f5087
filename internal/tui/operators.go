package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// operatorsView is the first screen. It needs only _metadata, and the counts fill in.
type operatorsView struct {
	table[*savepoint.Operator]
	counting
}

func newOperatorsView(s *snapshot) *operatorsView {
	v := new(operatorsView)
	v.table = table[*savepoint.Operator]{b: s.b, head: v.summary, details: v.describe, empty: "The snapshot has no operators."}
	v.counting = counting{s, slices.SortedFunc(slices.Values(s.sp.Operators), func(a, b *savepoint.Operator) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), strings.Compare(a.Label(), b.Label()))
	}), v.update}
	return v
}

func (v *operatorsView) crumb() string {
	if name := storage.Base(v.s.path()); name != "." {
		return name
	}
	return cmp.Or(v.s.sp.Type, "snapshot")
}

func (v *operatorsView) update() {
	var items []item[*savepoint.Operator]
	for _, op := range v.operators {
		t := v.s.census.tallies[op]
		label, states, tone := op.Label(), report.Unknown(), plain
		if t.listed {
			states = report.Count(len(t.states))
		}
		if len(t.damage) > 0 {
			label, tone = label+" (damaged)", bad
		} else if !op.HasState() {
			tone = faint
		}
		items = append(items, item[*savepoint.Operator]{gridRow{[]report.Cell{
			report.Text(label), report.Number(op.Parallelism), states, t.figure(report.Count(t.stats.Rows)),
			report.Bytes(op.Bytes), report.Bar(op.Bytes, v.operators[0].Bytes),
		}, tone}, op.ID.String(), op})
	}
	v.set([]string{"OPERATOR", "SUBTASKS", "STATES", "ROWS", "SIZE", ""}, items)
}

func (v *operatorsView) summary(int) []string {
	sp := v.s.sp
	return []string{fmt.Sprintf("%s %d: %s in %s", cmp.Or(sp.Type, "snapshot"), sp.CheckpointID, report.Bytes(sp.Bytes()), report.Counted(len(sp.Operators), "operator")), ""}
}

func (v *operatorsView) describe(op *savepoint.Operator, width int) []string {
	t := v.s.census.tallies[op]
	about := strong.wrap(op.Label(), width)
	if op.Name != "" && op.Name != op.Label() {
		about = append(about, plain.wrap(op.Name, width)...)
	}
	about = append(about, faint.wrap(fmt.Sprintf("ID %s, max parallelism %d", op.ID, op.MaxParallelism), width)...)
	if op.InFlightBytes > 0 {
		about = append(about, plain.wrap(fmt.Sprintf("%s is in-flight data, which has no rows.", report.Bytes(op.InFlightBytes)), width)...)
	}
	var states []gridRow
	for _, state := range t.largestFirst() {
		states = append(states, gridRow{cells: []report.Cell{report.Text(stateName(state)), report.Text(state.Kind.String()), t.figure(report.Bytes(t.of(state).Bytes))}})
	}
	return paragraphs(t.problems(width), about, smallTable(width, states, "STATE", "KIND", "SIZE"))
}

func (v *operatorsView) bindings() []binding {
	s := v.s
	summarize := func(ctx context.Context) (result, error) { return inspect.Summarize(ctx, s.sp) }
	noArgs := func() []string { return nil }
	return v.table.bindings(
		v.opens("states", "show the operator's states", func(op *savepoint.Operator) { s.b.push(newStatesView(s, op)) }),
		bind("t", "largest keys", "show the largest keys of all states", func() { s.b.push(newKeysView(s, selection{})) }),
		s.jumpBinding(selection{}),
		bind("i", "info", "show what info prints: layouts, states and types", func() { s.b.push(newReportView(s, "info", summarize)) }),
		bind("S", "stats", "show what stats prints: skew, ages and timers", func() { s.b.push(newStatsView(s, nil)) }),
		s.copyCommand("info", noArgs).unlabelled(), s.saveReport("info", func() (reader, error) { return summarize, nil }).unlabelled())
}
