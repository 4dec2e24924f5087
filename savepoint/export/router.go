package export

import "github.com/stateinspect/stateinspect/savepoint"

// A router is one worker's sink for many files. It keeps their batches within a budget, by closing the largest.
type router struct {
	budget  int
	fileOf  func(*savepoint.State) (file, error)
	batches map[file]batch
	held    int // the size of them all

	state       *savepoint.State
	current     batch
	currentSize int
}

func newRouter(budget int, fileOf func(*savepoint.State) (file, error)) *router {
	return &router{budget: budget, fileOf: fileOf, batches: map[file]batch{}}
}

func (r *router) add(row *savepoint.Row) error {
	if row.State != r.state {
		if err := r.switchTo(row.State); err != nil {
			return err
		}
	}
	if err := r.current.add(row); err != nil {
		return err
	}
	grown := r.current.size() - r.currentSize
	r.currentSize += grown
	if r.held += grown; r.held+grown <= r.budget { // The next row may be as large.
		return nil
	}
	return r.closeLargest()
}

func (r *router) switchTo(state *savepoint.State) error {
	// Splits come operator by operator, so the last one's batches are complete.
	if r.state != nil && state.Operator != r.state.Operator {
		if err := r.close(); err != nil {
			return err
		}
	}
	f, err := r.fileOf(state)
	if err != nil {
		return err
	}
	if r.batches[f] == nil {
		r.batches[f] = f.newBatch()
		r.held += r.batches[f].size()
	}
	r.state, r.current, r.currentSize = state, r.batches[f], r.batches[f].size()
	return nil
}

func (r *router) closeLargest() error {
	var largest file
	for f, b := range r.batches {
		if largest == nil || b.size() > r.batches[largest].size() {
			largest = f
		}
	}
	return r.closeBatch(largest)
}

func (r *router) closeBatch(f file) error {
	closing := r.batches[f]
	delete(r.batches, f)
	r.state, r.current, r.held = nil, nil, r.held-closing.size()
	return closing.close()
}

func (r *router) close() error {
	for f := range r.batches {
		if err := r.closeBatch(f); err != nil {
			return err
		}
	}
	return nil
}
