package export

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// CSV writes the rows that q selects as one table, with the columns of all their states. The fields of a
// record are columns such as "value.address.city"; a list or a map is JSON in one cell. A null is an empty
// cell, and an empty string is "". Text that a spreadsheet would run gets an apostrophe in front, and a
// control character is written as its JSON escape. The order of rows is as in [JSONLines].
func CSV(ctx context.Context, sp *savepoint.Savepoint, q savepoint.Query, w io.Writer, options Options) (Result, error) {
	j := &job{sp: sp, query: q, options: options}
	states, err := j.states(ctx)
	if err != nil {
		return Result{}, err
	}
	out, err := j.newCSVFile(w, states...)
	if err == nil {
		err = j.stream(ctx, out)
	}
	return j.result(), err
}

// csvTable is the header of a CSV file. Its columns follow operator, state and kind.
type csvTable struct {
	job     *job
	states  map[stateID]*savepoint.State
	columns map[string]int
}

func (j *job) newCSVFile(w io.Writer, states ...*savepoint.State) (*lineFile, error) {
	table := &csvTable{job: j, states: map[stateID]*savepoint.State{}, columns: map[string]int{}}
	header := []byte("operator,state,kind,")
	for _, field := range rowFields {
		for _, state := range states {
			table.states[idOf(state)] = state
			if shape := field.shape(state, j.query.Raw); shape != nil {
				flatten(field.name, shape, 0, new(int), func(name string) int {
					if _, known := table.columns[name]; !known {
						table.columns[name] = len(table.columns)
						header, _ = appendTextCell(header, []byte(name), nil)
						header = append(header, ',')
					}
					return 0
				})
			}
		}
	}
	_, err := w.Write(append(header, overflowColumn+"\n"...))
	return &lineFile{w: w, newEncoder: table.newEncoder}, err
}

// A csvNode says where a value goes. A column is negative if there is none.
type csvNode struct {
	column int // of a value that takes one cell

	placer   placer
	children []*csvNode

	opaqueName              []byte
	nameColumn, bytesColumn int
}

func (n *csvNode) isCell() bool { return n.column >= 0 }

func flatten(name string, shape *value.Shape, depth int, width *int, columnOf func(string) int) *csvNode {
	n := &csvNode{column: -1}
	if shape.Kind == value.Record && depth < mostDepth && *width < mostColumns {
		n.placer.members = members(shape)
	}
	for _, member := range n.placer.members {
		step := "." + member.Name
		if strings.ContainsAny(member.Name, ".[") { // Else a.b could be two different fields.
			step = "[" + strconv.Quote(member.Name) + "]"
		}
		n.children = append(n.children, flatten(name+step, member.Shape, depth+1, width, columnOf))
	}
	if *width++; shape.Kind == value.Opaque {
		n.opaqueName, n.nameColumn, n.bytesColumn = opaqueName(shape), columnOf(name+".$opaque"), columnOf(name+".base64")
	} else if n.children == nil {
		n.column = columnOf(name)
	}
	return n
}

// A csvPlan places the fields of one state among the columns of all.
type csvPlan struct {
	state       *savepoint.State
	head        []byte
	shared, own []csvField // by the rows of a run, and not
	emptyAtEnd  int
}

type csvField struct {
	rowField
	*csvNode
	emptyBefore int // columns since the last field
	first, end  int // the columns that its own lie among
}

func (t *csvTable) planFor(state *savepoint.State) *csvPlan {
	plan := &csvPlan{state: state, head: []byte(state.Operator.ID.String() + ",")}
	if state.Kind != savepoint.KindCoordinator {
		plan.head, _ = appendTextCell(plan.head, []byte(state.Name), nil)
	}
	plan.head = append(plan.head, ","+state.Kind.String()+","...)
	if merged := t.states[idOf(state)]; merged != nil { // No header announces the raw bytes of unreachable rows.
		state = merged
	}
	next := 0
	for _, field := range rowFields {
		shape := field.shape(state, t.job.query.Raw)
		if shape == nil {
			continue
		}
		placed := t.place(field, shape, next)
		if next = placed.end; field.shared {
			plan.shared = append(plan.shared, placed)
		} else {
			plan.own = append(plan.own, placed)
		}
	}
	plan.emptyAtEnd = len(t.columns) - next
	return plan
}

// place finds the columns of a field, which all lie at or after next.
func (t *csvTable) place(field rowField, shape *value.Shape, next int) csvField {
	first, end := len(t.columns), next
	node := flatten(field.name, shape, 0, new(int), func(name string) int {
		column, ok := t.columns[name]
		if !ok {
			return -1
		}
		first, end = min(first, column), max(end, column+1)
		return column
	})
	first = min(first, end)
	return csvField{rowField: field, csvNode: node, emptyBefore: first - next, first: first, end: end}
}
