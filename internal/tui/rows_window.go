package tui

import (
	"context"
	"slices"

	"github.com/stateinspect/stateinspect/savepoint"
)

const (
	pageRows = 400
	// windowRows bounds what is held, however far one scrolls.
	windowRows = 5 * pageRows
	// backwardRows is a page backwards, which costs as much however long it is.
	backwardRows = 3 * pageRows
	// unitBytes is about how much is read again to find a page.
	unitBytes = 4 << 20
)

// window holds the rows around the cursor, and reads ahead of it in either direction.
type window struct {
	b      *browser
	sp     *savepoint.Savepoint
	sel    selection
	bySize bool
	source *rowSource
	err    error // why there is no source

	entries        []entry
	cursor         cursor
	atStart, atEnd bool
	// offset is how many rows come before the window or, if the start has not been seen, minus how many are from it to the end.
	offset int64

	scan task
	// pending is the request under way, and arrived how many of the entries are its own.
	pending request
	arrived int
	// barren is the first unit that a search forwards has yet to finish, so that it need not start over.
	barren int
}

// restart empties the window and puts it at the first row or the last.
func (w *window) restart(atEnd bool) {
	w.scan.stop()
	w.entries, w.cursor, w.atStart, w.atEnd = nil, cursor{page: w.cursor.page}, !atEnd, atEnd
	w.offset, w.arrived, w.barren = 0, 0, 0
	w.readAhead()
}

// pause stops reading. The rows of an unfinished sort are no page, so they go.
func (w *window) pause() {
	if w.scan.running && w.bySize {
		w.replace(nil)
	}
	w.scan.stop()
}

// close pauses, and lets go of the files.
func (w *window) close() {
	if w.pause(); w.source != nil {
		w.source.release()
	}
}

// readAhead starts to read if the cursor has come near an edge that is not the last.
func (w *window) readAhead() {
	above, below := w.cursor.at, len(w.entries)-w.cursor.at
	margin := pageRows / 2
	backward := !w.atStart && above < margin && (w.atEnd || above < below)
	switch {
	case w.err != nil || !backward && (w.atEnd || below >= margin):
	case w.source == nil:
		open := func(ctx context.Context) (*rowSource, error) {
			return newRowSource(ctx, w.sp, w.sel.query(ctx, w.sp), unitBytes)
		}
		fetch(w.b, &w.scan, open, func(source *rowSource, err error) {
			w.source, w.err = source, err
			w.readAhead()
		})
	case !w.scan.running || backward != w.pending.backward:
		w.pause()
		w.load(w.next(backward))
	}
}

func (w *window) next(backward bool) request {
	r := request{backward: backward, bySize: w.bySize, count: pageRows}
	switch {
	case len(w.entries) == 0 && backward:
		r.anchor = afterAll
	case len(w.entries) == 0:
		r.anchor = beforeAll
	case backward:
		r.anchor, r.count = w.entries[0].rank, backwardRows
	default:
		r.anchor = w.entries[len(w.entries)-1].rank
	}
	if !backward && !w.bySize && w.barren > r.anchor.unit {
		r.anchor.position = position{w.barren, -1}
	}
	return r
}

func (w *window) load(r request) {
	w.pending, w.arrived = r, 0
	source := w.source
	w.scan.start(w.b, func(ctx context.Context, post func(posted)) posted {
		found, _ := source.read(ctx, r, func(partial page) { // It fails only when it is cancelled.
			post(func() {
				w.replace(partial.entries)
				w.scan.progress = func() float64 { return share(int64(partial.searched), int64(partial.units)) }
				if !r.backward && len(partial.entries) < r.count {
					w.barren = r.anchor.unit + partial.searched
				}
			})
		})
		return func() { w.finish(found) }
	})
}

// replace swaps what has arrived of the pending page for a newer version.
func (w *window) replace(entries []entry) {
	if w.pending.backward {
		grown := len(entries) - w.arrived
		w.entries = slices.Concat(entries, w.entries[w.arrived:])
		if w.shift(-grown); len(w.entries) == grown {
			w.cursor.at, w.cursor.top = grown-1, 0
		}
	} else {
		w.entries = append(w.entries[:len(w.entries)-w.arrived], entries...)
	}
	w.arrived, w.cursor.at = len(entries), clamp(w.cursor.at, len(w.entries))
}

// shift accounts for rows that left the window's start, or if negative, joined it.
func (w *window) shift(rows int) {
	w.cursor.at, w.cursor.top, w.offset = w.cursor.at-rows, w.cursor.top-rows, w.offset+int64(rows)
}

func (w *window) finish(found page) {
	w.replace(found.entries)
	ended, excess := len(found.entries) < w.pending.count, max(len(w.entries)-windowRows, 0)
	if w.pending.backward {
		excess = min(excess, max(len(w.entries)-w.cursor.at-pageRows, 0))
		w.entries, w.atStart = slices.Delete(w.entries, len(w.entries)-excess, len(w.entries)), ended
		if excess > 0 {
			w.atEnd, w.barren = false, 0
		}
		if ended {
			w.offset = 0
		}
	} else {
		excess = min(excess, max(w.cursor.at-pageRows, 0))
		w.entries, w.atEnd, w.atStart = slices.Delete(w.entries, 0, excess), ended, w.atStart && excess == 0
		w.shift(excess)
	}
	w.readAhead()
}

func (w *window) current() (entry, bool) {
	if len(w.entries) == 0 {
		return entry{}, false
	}
	return w.entries[w.cursor.at], true
}

func (w *window) bindings(moved func()) []binding {
	edge := func(end bool, reached bool) func() {
		return func() {
			if moved(); !reached {
				w.restart(end)
			} else if w.cursor.at = 0; end {
				w.cursor.at = clamp(len(w.entries), len(w.entries))
			}
			w.readAhead()
		}
	}
	return append([]binding{bind("g home", "", "go to the first row", edge(false, w.atStart)), bind("G end", "", "go to the last row", edge(true, w.atEnd))},
		w.cursor.bindings(len(w.entries), func() {
			moved()
			w.readAhead()
		})...)
}
