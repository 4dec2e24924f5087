package tui

import (
	"slices"
	"sort"
	"strconv"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// keysView lists the largest keys of one state, or of all.
type keysView struct {
	table[selection]
	counting
	within selection
}

func newKeysView(s *snapshot, within selection) *keysView {
	v := &keysView{within: within}
	v.table = table[selection]{b: s.b, head: v.caveat}
	if v.counting = (counting{s, s.sp.Operators, v.update}); within.op != nil {
		v.operators = []*savepoint.Operator{within.op}
	}
	return v
}

func (v *keysView) crumb() string {
	if v.within.op == nil {
		return "largest keys"
	}
	return v.within.state + ": largest keys"
}

func (v *keysView) exact() bool {
	return !slices.ContainsFunc(v.operators, func(op *savepoint.Operator) bool { return !v.s.census.tallies[op].exact() })
}

func (v *keysView) caveat(width int) []string {
	if v.exact() {
		return nil
	}
	return warn.wrap("Partial: these are the largest of the keys that have been read.", width)
}

func (v *keysView) update() {
	type candidate struct {
		op    *savepoint.Operator
		state *inspect.StateStats
		*inspect.KeyStats
	}
	var largest []candidate
	for _, op := range v.operators {
		for _, state := range v.s.census.tallies[op].stats.States {
			if v.within.op != nil && state.State != v.within.state {
				continue
			}
			for i, key := range state.LargestKeys {
				at := sort.Search(len(largest), func(i int) bool { return largest[i].Bytes < key.Bytes })
				if at == largestKeys { // The state's other keys are smaller still.
					break
				}
				largest = slices.Insert(largest[:min(len(largest), largestKeys-1)], at, candidate{op, state, &state.LargestKeys[i]})
			}
		}
	}
	var items []item[selection]
	for _, key := range largest {
		items = append(items, item[selection]{gridRow{cells: []report.Cell{
			report.Text(key.state.Name()), report.Text(shorten(key.Key)), report.Number(key.KeyGroup), report.Count(key.Rows),
			report.Bytes(key.Bytes), report.Bar(key.Bytes, largest[0].Bytes),
		}}, key.state.Name() + string(key.Key), selection{op: key.op, state: key.state.State, key: string(key.Key)}})
	}
	if v.empty = "None yet."; v.exact() {
		v.empty = "There are no keys."
	}
	v.set([]string{"STATE", "KEY", "GROUP", "ROWS", "SIZE", ""}, items)
}

func (v *keysView) bindings() []binding {
	s := v.s
	return v.table.bindings(
		v.opens("rows", "show the key's rows", func(key selection) { s.b.push(newRowsView(s, key)) }),
		s.copyCommand("stats", func() []string { return append(v.within.args(), "--top", strconv.Itoa(largestKeys)) }),
		s.saveReport("stats", v.wholeStats(largestKeys)))
}
