package savepoint

import (
	"context"
	"iter"

	"github.com/stateinspect/stateinspect/internal/layout"
)

// StoredRows is like [Split.Rows], for comparing what two snapshots store. It folds rows as it is told
// for each state, and leaves large values unread; [Row.Stored] gives both.
// It serves package inspect, and may change with it.
func (s Split) StoredRows(ctx context.Context, folding func(*State) layout.Folding) iter.Seq2[*Row, error] {
	s.folding = folding
	return s.Rows(ctx)
}

// Stored is the row as its layout gives it. It serves package inspect, and may change with it.
func (r *Row) Stored() *layout.Entry { return r.entry }
