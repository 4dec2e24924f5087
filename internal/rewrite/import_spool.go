package rewrite

import (
	"fmt"
	"io"
	"iter"

	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// imported is one file's rows for one operator. The file is read once, so that it may be a pipe.
type imported struct {
	*Import
	spool     spill.Buffer
	stretches map[importPlace][]stretch
}

// importPlace is one subtask's part of an operator state, or [keyedPlace].
type importPlace struct {
	subtask int
	state   string
}

// keyedPlace takes all keyed rows, since their keys decide where they go.
var keyedPlace = importPlace{subtask: -1}

// stretch is adjacent rows of one place in a spool.
type stretch struct{ start, end int64 }

type importedRow struct {
	from  *Import
	line  int
	state string
	text  []byte
}

func (r importedRow) fail(err error) error {
	return fmt.Errorf("%s, line %d: %w", r.from.Name, r.line, err)
}

func (r importedRow) pack(w *wire.Writer) {
	w.I64(int64(r.line))
	w.Framed([]byte(r.state))
	w.Framed(r.text)
}

// unpack borrows the text from packed.
func (r *importedRow) unpack(packed *wire.Reader) {
	r.line = int(packed.I64())
	if state := packed.Framed(); string(state) != r.state {
		r.state = string(state)
	}
	r.text = packed.Framed()
}

func newImported(from *Import) *imported {
	return &imported{Import: from, spool: spill.Buffer{Memory: 64 << 10}, stretches: map[importPlace][]stretch{}}
}

func (rows *imported) add(place importPlace, packed []byte) error {
	start, known := rows.spool.Size(), rows.stretches[place]
	if len(known) == 0 || known[len(known)-1].end != start {
		known = append(known, stretch{start: start})
		rows.stretches[place] = known
	}
	_, err := rows.spool.Write(packed)
	known[len(known)-1].end = rows.spool.Size()
	return err
}

func (rows *imported) size(place importPlace) (size int64) {
	for _, s := range rows.stretches[place] {
		size += s.end - s.start
	}
	return size
}

// in yields a place's rows in the file's order. Each is valid until the next.
func (rows *imported) in(place importPlace) iter.Seq2[importedRow, error] {
	const largestRead = 256 << 10
	return func(yield func(importedRow, error) bool) {
		var packed wire.Reader
		window, row := make([]byte, min(rows.size(place), largestRead)), importedRow{from: rows.Import}
		for _, s := range rows.stretches[place] {
			packed.ResetStream(io.NewSectionReader(&rows.spool, s.start, s.end-s.start), s.start, s.end, window)
			for !packed.AtEnd() {
				if row.unpack(&packed); !packed.Failed() && !yield(row, nil) {
					return
				}
			}
			if packed.Failed() {
				yield(row, packed.Err())
				return
			}
		}
	}
}

func (op *operator) importsInto(place importPlace) bool {
	for _, rows := range op.imports {
		if len(rows.stretches[place]) > 0 {
			return true
		}
	}
	return false
}
