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
	states    map[string]bool
	last      []byte // the start of the last row in its stretch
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

// pack leaves out the start that the row shares with the one before, which in a dump is most of it.
func (r importedRow) pack(w *wire.Writer, before []byte) {
	shared := wire.CommonPrefix(before, r.text)
	w.Reset()
	w.Uvarint(uint64(r.line))
	w.Framed([]byte(r.state))
	w.Uvarint(uint64(shared))
	w.Framed(r.text[shared:])
}

// unpack turns r into the next row.
func (r *importedRow) unpack(packed *wire.Reader) {
	r.line = int(packed.Uvarint())
	if state := packed.Framed(); string(state) != r.state {
		r.state = string(state)
	}
	shared := min(int(packed.Uvarint()), len(r.text))
	r.text = append(r.text[:shared], packed.Framed()...)
}

// importedFrom returns the operator's rows from the file that is being read.
func (op *operator) importedFrom(from *Import) *imported {
	if last := len(op.imports) - 1; last >= 0 && op.imports[last].Import == from {
		return op.imports[last]
	}
	rows := &imported{Import: from, spool: spill.Buffer{Memory: 64 << 10}, stretches: map[importPlace][]stretch{}, states: map[string]bool{}}
	op.imports, op.job.closers = append(op.imports, rows), append(op.job.closers, rows.spool.Close)
	return rows
}

func (rows *imported) add(place importPlace, row importedRow, scratch *wire.Writer) error {
	const longestShared = 512
	start, known := rows.spool.Size(), rows.stretches[place]
	if len(known) == 0 || known[len(known)-1].end != start || start-known[len(known)-1].start >= importShare {
		known = append(known, stretch{start: start})
		rows.stretches[place], rows.last = known, rows.last[:0]
	}
	row.pack(scratch, rows.last)
	rows.last = append(rows.last[:0], row.text[:min(len(row.text), longestShared)]...)
	_, err := rows.spool.Write(scratch.Buf)
	known[len(known)-1].end = rows.spool.Size()
	return err
}

func sizeOf(stretches []stretch) (size int64) {
	for _, s := range stretches {
		size += s.end - s.start
	}
	return size
}

// importShare is about how many bytes of keyed rows one unit encodes.
var importShare int64 = 16 << 20

// shares cuts the keyed rows into units.
func (rows *imported) shares() (shares [][]stretch) {
	size := importShare
	for _, s := range rows.stretches[keyedPlace] {
		if size >= importShare {
			shares, size = append(shares, nil), 0
		}
		shares[len(shares)-1], size = append(shares[len(shares)-1], s), size+s.end-s.start
	}
	return shares
}

// in yields the rows of some stretches. Each is valid until the next.
func (rows *imported) in(stretches []stretch) iter.Seq2[importedRow, error] {
	const largestRead = 256 << 10
	return func(yield func(importedRow, error) bool) {
		var packed wire.Reader
		window, row := make([]byte, min(sizeOf(stretches), largestRead)), importedRow{from: rows.Import}
		for _, s := range stretches {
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
