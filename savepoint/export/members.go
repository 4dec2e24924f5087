package export

import (
	"slices"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// members returns the fields that a record has in any of its variants. One whose variants disagree on its type has any type.
func members(record *value.Shape) []value.Field {
	all := slices.Clone(record.Fields)
	for _, variant := range record.Variants {
		for _, field := range variant.Fields {
			switch i := memberIndex(all, field.Name); {
			case i < 0:
				all = append(all, field)
			case all[i].Shape.Kind != field.Shape.Kind || all[i].Shape.Bits != field.Shape.Bits:
				all[i].Shape = value.AnyShape
			default:
				all[i].Shape = value.Merge(all[i].Shape, field.Shape)
			}
		}
	}
	return all
}

func memberIndex(members []value.Field, name string) int {
	return slices.IndexFunc(members, func(f value.Field) bool { return f.Name == name })
}

// A placer finds the members that the fields of a record belong to.
type placer struct {
	members []value.Field
	last    *placement
	known   map[*value.Shape]*placement
}

type placement struct {
	shape   *value.Shape
	fits    bool
	present []int // the member for each field
	absent  []int
}

func (p *placer) place(shape *value.Shape) *placement {
	if p.last == nil || p.last.shape != shape {
		p.last = p.lookUp(shape)
	}
	return p.last
}

func (p *placer) lookUp(shape *value.Shape) *placement {
	if found := p.known[shape]; found != nil {
		return found
	}
	found, taken := &placement{shape: shape, fits: true}, make([]bool, len(p.members))
	for _, field := range shape.Fields {
		i := memberIndex(p.members, field.Name)
		if i < 0 || taken[i] {
			found.fits = false
			break
		}
		found.present, taken[i] = append(found.present, i), true
	}
	for i := range taken {
		if !taken[i] {
			found.absent = append(found.absent, i)
		}
	}
	const mostKnown = 256 // A decoder may make a shape for each value.
	if p.known == nil || len(p.known) == mostKnown {
		p.known = map[*value.Shape]*placement{}
	}
	p.known[shape] = found
	return found
}
