package export

import (
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

// A tally is a file whose rows all have one size. It keeps count of what its open batches hold.
type tally struct {
	rowSize, rows int
	held          *int
}

type tallyBatch struct {
	file *tally
	rows int
}

func (f *tally) newBatch() batch { return &tallyBatch{file: f} }
func (*tally) finish() error     { return nil }
func (b *tallyBatch) size() int  { return b.rows * b.file.rowSize }

func (b *tallyBatch) add(*savepoint.Row) error {
	b.rows++
	*b.file.held += b.file.rowSize
	return nil
}

func (b *tallyBatch) close() error {
	b.file.rows += b.rows
	*b.file.held -= b.size()
	return nil
}

func TestRouterLeavesRoomForTheNextRow(t *testing.T) {
	const budget, rows = 100, 60
	for _, rowSize := range []int{1, 7, 60, 99} {
		held, op := 0, new(savepoint.Operator)
		states := []*savepoint.State{{Operator: op}, {Operator: op}, {Operator: new(savepoint.Operator)}}
		files := map[*savepoint.State]*tally{}
		for _, state := range states {
			files[state] = &tally{rowSize: rowSize, held: &held}
		}
		r := newRouter(budget, func(state *savepoint.State) (file, error) { return files[state], nil })
		for i := range 2 * rows {
			must.Get(0, r.add(&savepoint.Row{State: states[i%2]}))(t)
			if held+rowSize > budget {
				t.Fatalf("rows of %d: it holds %d", rowSize, held)
			}
		}
		must.Get(0, r.add(&savepoint.Row{State: states[2]}))(t)
		must.Get(0, r.close())(t)
		if a, b, c := files[states[0]].rows, files[states[1]].rows, files[states[2]].rows; a != rows || b != rows || c != 1 {
			t.Errorf("rows of %d: the files got %d, %d and %d", rowSize, a, b, c)
		}
	}
}
