package parquetfile

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/stateinspect/stateinspect/savepoint/export/internal/spare"
)

// Table is a schema, and one goroutine's rows that are not yet in a [File].
type Table struct {
	// Columns are the leaves of the schema, depth first.
	Columns []*Column

	schema  []Type
	rows    int
	pending int      // about how many bytes the open pages hold
	buffers int      // what the open pages had room for when they were last cut
	slabs   [][]byte // the memory of the finished pages
	kept    int      // its size

	shared  []*Column
	repeats int // the rows that shared still lacks
}

// NewTable returns an empty table, and the root of its schema.
func NewTable() (*Table, Group) {
	t := &Table{schema: []Type{{Name: "row"}}}
	return t, Group{table: t}
}

// Size is about how much memory the table holds.
func (t *Table) Size() int { return max(t.pending, t.buffers) + t.kept }

// pageBytes is how much all columns collect before each makes a page. That stays in the processor's cache.
const pageBytes = 1 << 20

// EndRow follows the values of a row, which take about so many bytes.
func (t *Table) EndRow(size int) error {
	t.rows++
	if t.pending += size + 4*len(t.Columns); t.pending < pageBytes {
		return nil
	}
	return t.cutPages()
}

// ShareColumns says that the columns so far often have one value for many rows.
func (t *Table) ShareColumns() {
	t.shared = slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return c.constant })
	if slices.ContainsFunc(t.shared, func(c *Column) bool { return c.maxRepetition > 0 || c.physical == format.Boolean }) {
		t.shared = nil
	}
}

// Repeat gives the shared columns of this row what they have in the last, if it can.
func (t *Table) Repeat() bool {
	if t.pending == 0 || len(t.shared) == 0 {
		return false
	}
	t.repeats++
	return true
}

// EndRepeats must come before any other write to the shared columns.
func (t *Table) EndRepeats() {
	if t.repeats > 0 {
		for _, c := range t.shared {
			c.repeat(t.repeats)
		}
		t.repeats = 0
	}
}

func (t *Table) cutPages() error {
	t.EndRepeats()
	t.pending, t.buffers = 0, 0
	for _, c := range t.Columns {
		if !c.constant && c.entries > 0 {
			if err := c.cutPage(); err != nil {
				return err
			}
		}
		t.buffers += cap(c.values) + cap(c.definitions) + cap(c.repetitions)
	}
	return nil
}

// finish puts every value in a page.
func (t *Table) finish() error {
	if err := t.cutPages(); err != nil {
		return err
	}
	for _, c := range t.Columns {
		if c.constant {
			if err := c.addConstantPages(t.rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// keep appends to pieces a copy of data, which lasts until release.
func (t *Table) keep(pieces [][]byte, data []byte) [][]byte {
	const slabBytes = 128 << 10
	for len(data) > 0 {
		if last := len(t.slabs) - 1; last < 0 || len(t.slabs[last]) == cap(t.slabs[last]) {
			t.slabs = append(t.slabs, spare.Grow(nil, slabBytes))
			t.kept += cap(t.slabs[last+1])
		}
		slab := &t.slabs[len(t.slabs)-1]
		free := (*slab)[len(*slab):cap(*slab)]
		n := copy(free, data)
		*slab, data, pieces = (*slab)[:len(*slab)+n], data[n:], append(pieces, slices.Clip(free[:n]))
	}
	return pieces
}

func (t *Table) release() {
	for _, slab := range t.slabs {
		spare.Release(slab)
	}
	for _, c := range t.Columns {
		spare.Release(c.values)
		spare.Release(c.definitions)
		*c = Column{}
	}
	*t = Table{}
}
