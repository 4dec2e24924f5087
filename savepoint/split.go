package savepoint

import (
	"cmp"
	"context"
	"iter"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/keygroup"
)

// Split is a part of a query that can be read on its own: a run of key groups of one handle, or a
// handle that has none.
type Split struct {
	Handle *Handle
	// KeyGroups is the run of a keyed handle. It is never less than a whole group.
	KeyGroups keygroup.Range
	// Bytes is about how much the split reads.
	Bytes int64

	query *Query
	keys  *keyMatcher
	err   error // why the handle cannot be read
	// folding, if set, makes the query Summed on these terms.
	folding func(*State) layout.Folding
}

// Rows yields the split's rows, as [Savepoint.Rows] does.
func (s Split) Rows(ctx context.Context) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) { s.scan(ctx, yield) }
}

// request asks a layout for the split's entries.
func (s *Split) request() layout.Request {
	op, q := s.Handle.Operator, s.query
	request := layout.Request{Groups: s.KeyGroups, Key: s.keys.onlyEncoding()}
	if q.Filter == nil {
		request.OmitLarge, request.Sum = q.SizesOnly || q.Summed, q.Summed
		if s.folding != nil {
			request.OmitLarge, request.Sum = true, true
			request.Folding = func(stored *layout.State) layout.Folding { return s.folding(op.stateOf(stored)) }
		}
	}
	if q.State != "" || q.States != nil || q.Keys != nil {
		verdicts := map[*layout.State]bool{}
		request.Want = func(stored *layout.State) bool {
			wanted, known := verdicts[stored]
			if !known {
				wanted = q.Selects(op.stateOf(stored))
				verdicts[stored] = wanted
			}
			return wanted
		}
	}
	if q.DeadBytes != nil {
		request.Dead = func(stored *layout.State, bytes int64) { q.DeadBytes(op.stateOf(stored), bytes) }
	}
	return request
}

// scan reports whether the caller should go on to the next split.
func (s *Split) scan(ctx context.Context, yield func(*Row, error) bool) bool {
	h := s.Handle
	advance, finish := h.Operator.sp.options.Progress.follow(s)
	defer finish()
	if err := cmp.Or(ctx.Err(), s.err); err != nil {
		return yield(nil, err) && ctx.Err() == nil
	}
	request := s.request()
	request.Progress = advance
	keep := s.rowTest()
	row := &Row{Operator: h.Operator, handle: h, raw: s.query.Raw}
	more := true
	h.source.Scan(ctx, request)(func(entry *layout.Entry, err error) bool {
		if err != nil {
			more = yield(nil, h.readError(ctx, err)) && ctx.Err() == nil
			return more
		}
		row.load(entry)
		if keep != nil {
			if kept, err := keep(row); err != nil {
				more = yield(nil, err)
				return more
			} else if !kept {
				return true
			}
		}
		more = yield(row, nil)
		return more
	})
	return more
}

// rowTest returns nil if every row of a wanted state is selected.
func (s *Split) rowTest() func(*Row) (bool, error) {
	var filter func(*Row) (bool, error)
	if s.query.Filter != nil {
		filter = s.query.Filter()
	}
	if s.keys == nil {
		return filter
	}
	matches := s.keys.tester()
	return func(row *Row) (bool, error) {
		if ok, err := matches(row); !ok || filter == nil {
			return ok, err
		}
		return filter(row)
	}
}
