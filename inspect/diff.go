package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
)

// Difference is what changed from one snapshot to another.
type Difference struct {
	// Different is true if rows or types differ, or an operator with state came or went. Layout,
	// parallelism, times of last access, and states without rows make no difference.
	Different bool           `json:"different"`
	Operators []OperatorDiff `json:"operators"`
	// States come by falling growth.
	States []*StateDiff `json:"states"`
	// Grown are the keys that grew most.
	Grown []KeyGrowth `json:"grown_keys"`
	// Findings name the rows that could not be reached, and so were not compared.
	Findings []report.Finding `json:"findings"`
}

// Change says how a thing differs between the old snapshot and the new.
type Change string

// The changes.
const (
	Same    Change = "same"
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// OperatorDiff is one operator of a [Difference]. It is [Changed] if its rows or types are.
type OperatorDiff struct {
	ID     savepoint.OperatorID `json:"id"`
	Label  string               `json:"label"`
	Status Change               `json:"status"`
	// Old or New is nil if that snapshot lacks the operator.
	Old *OperatorSize `json:"old"`
	New *OperatorSize `json:"new"`
}

// OperatorSize is an operator in one snapshot. Bytes are as stored.
type OperatorSize struct {
	Parallelism    int   `json:"parallelism"`
	MaxParallelism int   `json:"max_parallelism"`
	Bytes          int64 `json:"bytes"`
}

// StateDiff is one state of a [Difference].
type StateDiff struct {
	Operator savepoint.OperatorID `json:"operator"`
	Label    string               `json:"label"`
	State    string               `json:"state"`
	Kind     savepoint.Kind       `json:"kind"`
	Status   Change               `json:"status"`
	RowCounts
	// TypeChanges reads like "value.cents: Integer → Long".
	TypeChanges []string `json:"type_changes,omitempty"`
}

// RowCounts counts a state's rows. A broadcast state counts once for each distinct copy.
type RowCounts struct {
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
	Changed int64 `json:"changed"`
	// Touched counts the rows with TTL in which only the time of last access differs.
	Touched int64 `json:"touched"`
	OldRows int64 `json:"old_rows"`
	NewRows int64 `json:"new_rows"`
	// The bytes sum [savepoint.Row.Size].
	OldBytes int64 `json:"old_bytes"`
	NewBytes int64 `json:"new_bytes"`
}

func (c *RowCounts) add(other *RowCounts) {
	*c = RowCounts{
		c.Added + other.Added, c.Removed + other.Removed, c.Changed + other.Changed, c.Touched + other.Touched,
		c.OldRows + other.OldRows, c.NewRows + other.NewRows, c.OldBytes + other.OldBytes, c.NewBytes + other.NewBytes,
	}
}

func (c *RowCounts) count(side, rows, bytes int) {
	if side == oldSide {
		c.OldRows, c.OldBytes = c.OldRows+int64(rows), c.OldBytes+int64(bytes)
	} else {
		c.NewRows, c.NewBytes = c.NewRows+int64(rows), c.NewBytes+int64(bytes)
	}
}

// KeyGrowth is by how many bytes one key grew in one state.
type KeyGrowth struct {
	Operator savepoint.OperatorID `json:"operator"`
	Label    string               `json:"label"`
	State    string               `json:"state"`
	Key      json.RawMessage      `json:"key"`
	Bytes    int64                `json:"bytes"`
}

// DiffOptions adjust [Diff].
type DiffOptions struct {
	// Operator and State narrow the comparison, as in a [savepoint.Query]. Either snapshot may lack them.
	Operator, State string
	// Top is how many grown keys are listed. The default is 10.
	Top int
	// Rows, if set, gets each row that differs: one at a time, in no order. An error ends the comparison.
	Rows func(*RowDiff) error
}

// Diff compares two snapshots by what their rows mean, whatever their layouts, parallelisms and max
// parallelisms. It keeps within the old one's [savepoint.Options.Memory], and stops at the first damage.
func Diff(ctx context.Context, old, now *savepoint.Savepoint, options DiffOptions) (*Difference, error) {
	if options.Top <= 0 {
		options.Top = 10
	}
	d := newDiffer(old, now, options)
	if err := d.plan(ctx); err != nil {
		return nil, err
	}
	if err := d.compareUnits(ctx); err != nil {
		return nil, err
	}
	return d.result(), nil
}

// The sides of a comparison index its arrays.
const (
	oldSide = iota
	newSide
)

type differ struct {
	snapshots [2]*savepoint.Savepoint
	options   DiffOptions
	jobs      int
	budget    int64 // of one job's table

	operators []*operatorPair
	pairs     []*statePair
	forms     []*form
	formOf    [2]map[*savepoint.State]*form
	units     []*diffUnit

	large  largeValues
	losses [2]savepoint.Losses
	mu     sync.Mutex // guards the pairs' counts, grown, and calls of options.Rows
	grown  ranking    // a key is the start of a record's identity
}

func newDiffer(old, now *savepoint.Savepoint, options DiffOptions) *differ {
	const leastPerJob = 16 << 20
	memory := old.Options().Memory
	jobs := int(max(1, min(int64(old.Options().Jobs), memory/leastPerJob)))
	return &differ{
		snapshots: [2]*savepoint.Savepoint{old, now}, options: options, jobs: jobs, grown: ranking{top: options.Top},
		budget: memory / 5 / int64(jobs), // Slices grow by doubling, and the readers need room too.
		formOf: [2]map[*savepoint.State]*form{{}, {}},
	}
}

func presence(inOld, inNew, differs bool) Change {
	switch {
	case !inOld:
		return Added
	case !inNew:
		return Removed
	case differs:
		return Changed
	}
	return Same
}

func (d *differ) result() *Difference {
	r := &Difference{Operators: []OperatorDiff{}, States: []*StateDiff{}, Grown: []KeyGrowth{}, Findings: []report.Finding{}}
	for _, op := range d.operators {
		differs := false
		for _, pair := range op.states {
			state := &pair.StateDiff
			changed := state.Added+state.Removed+state.Changed > 0 || len(state.TypeChanges) > 0
			state.Status, differs = presence(pair.states[oldSide] != nil, pair.states[newSide] != nil, changed), differs || changed
			r.States = append(r.States, state)
		}
		old, now := op.sides[oldSide], op.sides[newSide]
		status := presence(old != nil, now != nil, differs)
		r.Different = r.Different || differs || status != Same && d.options.State == "" && cmp.Or(old, now).HasState()
		r.Operators = append(r.Operators, OperatorDiff{ID: cmp.Or(old, now).ID, Label: op.label, Status: status, Old: sizeOf(old), New: sizeOf(now)})
	}
	slices.SortFunc(r.Operators, func(a, b OperatorDiff) int { return strings.Compare(a.Label, b.Label) })
	slices.SortStableFunc(r.States, func(a, b *StateDiff) int {
		return cmp.Or(cmp.Compare(b.NewBytes-b.OldBytes, a.NewBytes-a.OldBytes), strings.Compare(a.Label, b.Label))
	})
	for _, total := range d.grown.ranked() {
		id := parseIdentity(total.key)
		pair := d.pairs[id.pair]
		r.Grown = append(r.Grown, KeyGrowth{pair.Operator, pair.Label, pair.State, pair.show(savepoint.PartKey, id.key), total.bytes})
	}
	for side, name := range [...]string{"In the old snapshot: ", "In the new snapshot: "} {
		for _, finding := range d.losses[side].Findings() {
			finding.Problem = name + finding.Problem
			r.Findings = append(r.Findings, finding)
		}
	}
	return r
}

func sizeOf(op *savepoint.Operator) *OperatorSize {
	if op == nil {
		return nil
	}
	return &OperatorSize{op.Parallelism, op.MaxParallelism, op.Bytes}
}
