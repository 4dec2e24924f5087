package export

import "github.com/stateinspect/stateinspect/savepoint"

// A router is one worker's sink for many files. It keeps their batches within a budget, by closing the largest.
type router struct {
	budget  int
	fileOf  func(*savepoint.State) (file, error)
	batches map[file]batch

	operator *savepoint.Operator
	state    *savepoint.State
	current  batch
	others   int // the size of the other batches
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
	if err := r.current.add(row); err != nil || r.others+r.current.size() <= r.budget {
		return err
	}
	var largest file
	for f, b := range r.batches {
		if largest == nil || b.size() > r.batches[largest].size() {
			largest = f
		}
	}
	closing := r.batches[largest]
	delete(r.batches, largest)
	r.state, r.current, r.others = nil, nil, r.others+r.current.size()-closing.size()
	return closing.close()
}

func (r *router) switchTo(state *savepoint.State) error {
	if state.Operator != r.operator { // Splits come operator by operator, so the last one's batches are complete.
		if err := r.close(); err != nil {
			return err
		}
		r.operator = state.Operator
	}
	f, err := r.fileOf(state)
	if err != nil {
		return err
	}
	if r.current != nil {
		r.others += r.current.size()
	}
	if r.batches[f] == nil {
		r.batches[f] = f.newBatch()
	}
	r.state, r.current = state, r.batches[f]
	r.others -= r.current.size()
	return nil
}

func (r *router) close() error {
	r.state, r.current, r.others = nil, nil, 0
	for f, b := range r.batches {
		delete(r.batches, f)
		if err := b.close(); err != nil {
			return err
		}
	}
	return nil
}
