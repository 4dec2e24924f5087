package savepoint

import (
	"context"
	"iter"

	"github.com/stateinspect/stateinspect/internal/layout"
)

// StoredRows is like [Split.Rows], for comparing what two snapshots store. It folds the list elements and map
// entries of the states that folds picks, and leaves large values unread; [Row.Stored] gives both.
// It serves package inspect, and may change with it.
func (s Split) StoredRows(ctx context.Context, folds func(*State) bool) iter.Seq2[*Row, error] {
	s.folding = func(state *State) layout.Folding { return layout.Folding{Off: !folds(state)} }
	return s.Rows(ctx)
}

// Stored is the row as its layout gives it. It serves package inspect, and may change with it.
func (r *Row) Stored() *layout.Entry { return r.entry }
