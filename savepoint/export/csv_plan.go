package export

import (
	"strconv"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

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
	shared, own []csvField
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
	placeAll := func(fields []rowField) (placed []csvField) {
		for field, shape := range t.job.presentFields(state, fields) {
			placed = append(placed, t.place(field, shape, next))
			next = placed[len(placed)-1].end
		}
		return placed
	}
	plan.shared = placeAll(sharedFields)
	plan.own = placeAll(ownFields)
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
