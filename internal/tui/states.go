package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// statesView lists one operator's states, largest first.
type statesView struct {
	table[*savepoint.State]
	counting
	op    *savepoint.Operator
	tally *tally
}

func newStatesView(s *snapshot, op *savepoint.Operator) *statesView {
	v := &statesView{op: op, tally: s.census.tallies[op]}
	v.table = table[*savepoint.State]{b: s.b, head: v.tally.problems, details: v.describe}
	v.counting = counting{s, []*savepoint.Operator{op}, v.update}
	return v
}

func (v *statesView) crumb() string { return v.op.Label() + v.s.side }

func stateName(state *savepoint.State) string { return cmp.Or(state.Name, state.Kind.String()) }

// largestFirst puts timers last among equals, since most operators have empty ones.
func (t *tally) largestFirst() []*savepoint.State {
	return slices.SortedStableFunc(slices.Values(t.states), func(a, b *savepoint.State) int {
		return cmp.Or(cmp.Compare(t.of(b).Bytes, t.of(a).Bytes), cmp.Compare(a.Kind, b.Kind))
	})
}

func (v *statesView) update() {
	t := v.tally
	if v.empty = "Reading the headers…"; t.listed {
		v.empty = "There are no states to show."
	}
	states := t.largestFirst()
	var items []item[*savepoint.State]
	for _, state := range states {
		stats, keys, tone := t.of(state), report.Text(""), plain
		if state.Kind.Keyed() {
			keys = t.figure(report.Count(stats.Keys))
		}
		if t.exact() && stats.Rows == 0 {
			tone = faint
		}
		items = append(items, item[*savepoint.State]{gridRow{[]report.Cell{
			report.Text(stateName(state)), report.Text(state.Kind.String()), keys, t.figure(report.Count(stats.Rows)),
			t.figure(report.Bytes(stats.Bytes)), report.Bar(stats.Bytes, t.of(states[0]).Bytes),
		}, tone}, state.Name + "/" + state.Kind.String(), state})
	}
	v.set([]string{"STATE", "KIND", "KEYS", "ROWS", "SIZE", ""}, items)
}

func (v *statesView) describe(state *savepoint.State, width int) []string {
	stats, lines := v.tally.of(state), strong.wrap(stateName(state), width)
	if state.TTL {
		lines[len(lines)-1] += faint.paint(" with TTL")
	}
	if len(stats.LargestKeys) > 0 {
		key, soFar := stats.LargestKeys[0], " so far"
		if v.tally.exact() {
			soFar = ""
		}
		lines = append(lines, plain.wrap(fmt.Sprintf("largest key%s: %s, %s in %s", soFar, shorten(key.Key), report.Bytes(key.Bytes), report.Counted(key.Rows, "row")), width)...)
	}
	if spread := stats.Spread; spread != nil && spread.Used > 0 && v.tally.exact() {
		lines = append(lines, fmt.Sprintf("key groups: %s skew %s", accent.paint(report.Strip(spread.Bands).String()), report.Ratio(spread.Skew)))
	}
	return paragraphs(lines, typeTree(state))
}

// shapesOf lists a state's types by [savepoint.Part].
func shapesOf(state *savepoint.State) []*value.Shape {
	return []*value.Shape{state.Key, state.Namespace, state.MapKey, state.Value}
}

// typeTree unfolds a state's types as info --types does, under the names that a filter knows them by.
func typeTree(state *savepoint.State) []string {
	var parts []inspect.StateSummary
	for part, shape := range shapesOf(state) {
		parts = append(parts, inspect.StateSummary{Name: savepoint.Part(part).String(), State: &savepoint.State{Value: shape}})
	}
	summary := inspect.Summary{Operators: []inspect.OperatorSummary{{States: parts}}}
	return strings.FieldsFunc(summary.TypeTrees().String(), func(c rune) bool { return c == '\n' })
}

func (v *statesView) bindings() []binding {
	s := v.s
	return v.table.bindings(
		v.opens("rows", "show the state's rows", func(state *savepoint.State) { s.b.push(newRowsView(s, selectState(state))) }),
		bind("t", "largest keys", "show the state's largest keys", v.withCurrent(func(state *savepoint.State) {
			if state.Kind.Keyed() {
				s.b.push(newKeysView(s, selectState(state)))
			} else {
				s.b.say("This state has no keys.")
			}
		})),
		s.jumpBinding(selection{op: v.op}),
		bind("S", "stats", "show what stats prints: skew, ages and timers", func() { s.b.push(newStatsView(s, v.op)) }),
		s.copyCommand("stats", func() []string { return operatorArgs(v.op) }).unlabelled(),
		s.saveReport("stats", v.wholeStats(defaultTop)).unlabelled())
}
