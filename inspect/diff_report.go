package inspect

import (
	"cmp"
	"fmt"

	"github.com/stateinspect/stateinspect/report"
)

// Name is "operator/state".
func (s *StateDiff) Name() string { return s.Label + "/" + cmp.Or(s.State, s.Kind.String()) }

// Report has tables of the operators and states that differ, of changed types, and of the keys that grew most.
func (d *Difference) Report() report.Report {
	states := report.Table{Key: "states", Title: "States", Columns: []string{"STATE", "STATUS", "ADDED", "REMOVED", "CHANGED", "OLD SIZE", "NEW SIZE"}}
	types := report.Table{Key: "types", Title: "Types", Columns: []string{"STATE", "CHANGE"}}
	var sum RowCounts
	for _, s := range d.States {
		if sum.add(&s.RowCounts); s.Status != Same {
			states.Add(report.Text(s.Name()), report.Text(string(s.Status)), report.Count(s.Added), report.Count(s.Removed), report.Count(s.Changed),
				report.Bytes(s.OldBytes), report.Bytes(s.NewBytes))
		}
		for _, change := range s.TypeChanges {
			types.Add(report.Text(s.Name()), report.Text(change))
		}
	}
	keys := report.Table{Key: "keys", Title: "Keys that grew most", Columns: []string{"STATE", "KEY", "GROWTH"}}
	for _, key := range d.Grown {
		keys.Add(report.Text(key.Label+"/"+key.State), report.Text(string(key.Key)), report.Bytes(key.Bytes))
	}
	r := report.Report{Findings: d.Findings, Notes: []string{d.verdict(sum)}}
	for _, table := range []report.Table{d.operatorsTable(), states, types, keys} {
		if len(table.Rows) > 0 {
			r.Tables = append(r.Tables, table)
		}
	}
	if sum.Touched > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("In %s only the time of last access differs.", report.Counted(sum.Touched, "row")))
	}
	return r
}

func (d *Difference) verdict(sum RowCounts) string {
	switch {
	case d.Different:
		return fmt.Sprintf("%s added, %s removed, %s changed; from %s to %s before compression.", report.Counted(sum.Added, "row"),
			report.Count(sum.Removed), report.Count(sum.Changed), report.Bytes(sum.OldBytes), report.Bytes(sum.NewBytes))
	case len(d.Findings) > 0:
		return "No difference in the rows that could be reached."
	}
	return fmt.Sprintf("No difference in %s.", report.Counted(sum.NewRows, "row"))
}

func (d *Difference) operatorsTable() report.Table {
	table := report.Table{Key: "operators", Title: "Operators", Columns: []string{"OPERATOR", "STATUS", "PARALLELISM", "OLD STORED", "NEW STORED"}}
	for _, op := range d.Operators {
		var parallelism [2]string
		var stored [2]report.Cell
		for side, size := range [...]*OperatorSize{op.Old, op.New} {
			if size != nil {
				parallelism[side], stored[side] = fmt.Sprintf("%d/%d", size.Parallelism, size.MaxParallelism), report.Bytes(size.Bytes)
			}
		}
		shown := cmp.Or(parallelism[:]...)
		if op.Old != nil && op.New != nil && parallelism[oldSide] != parallelism[newSide] {
			shown += " → " + parallelism[newSide]
		} else if op.Status == Same {
			continue
		}
		table.Add(report.Text(op.Label), report.Text(string(op.Status)), report.Text(shown), stored[oldSide], stored[newSide])
	}
	return table
}
