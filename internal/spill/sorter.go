package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// Record is a key and a value. Its slices are valid until the next record is asked for.
type Record struct{ Key, Value []byte }

// Sorter sorts records by key, keeping those with equal keys in the order added.
type Sorter struct {
	budget int
	arena  []byte
	held   []heldRecord

	file *File
	size int64
	runs []run // oldest first
}

type heldRecord struct {
	prefix             uint64 // the bytes of the key that the sort has come to
	start              int
	keySize, valueSize uint32
}

const heldRecordSize = 24

// run is a sorted stretch of the file, made by merging level times.
type run struct {
	start, end int64
	level      int
}

const (
	fanIn      = 64
	bufferSize = 64 << 10
)

// NewSorter returns a sorter that holds about budget bytes in memory. Close it after use.
func NewSorter(budget int64) *Sorter { return &Sorter{budget: int(budget)} }

// Add copies a record into the sorter.
func (s *Sorter) Add(key, value []byte) error {
	if len(s.held) > 0 && len(s.arena)+len(key)+len(value)+heldRecordSize*len(s.held) > s.budget/2 { // Slices grow by doubling.
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.held = append(s.held, heldRecord{start: len(s.arena), keySize: uint32(len(key)), valueSize: uint32(len(value))})
	s.arena = append(append(s.arena, key...), value...)
	return nil
}

func (s *Sorter) record(h heldRecord) Record {
	keyEnd := h.start + int(h.keySize)
	return Record{s.arena[h.start:keyEnd], s.arena[keyEnd : keyEnd+int(h.valueSize)]}
}

// sortFrom sorts records whose keys agree in their first bytes, taking a key to go on with zeros. It compares
// eight bytes at a time, as numbers that lie beside the records, so a long common start is read only once.
func (s *Sorter) sortFrom(held []heldRecord, agreed int) {
	const few = 8
	if len(held) <= few || !s.loadPrefixes(held, agreed) {
		slices.SortFunc(held, func(a, b heldRecord) int {
			return cmp.Or(bytes.Compare(s.record(a).Key, s.record(b).Key), a.start-b.start)
		})
		return
	}
	slices.SortFunc(held, func(a, b heldRecord) int { return cmp.Compare(a.prefix, b.prefix) })
	for len(held) > 0 {
		n := 1
		for n < len(held) && held[n].prefix == held[0].prefix {
			n++
		}
		if n > 1 {
			s.sortFrom(held[:n], agreed+8)
		}
		held = held[n:]
	}
}

// loadPrefixes reports whether any key has bytes from this offset on.
func (s *Sorter) loadPrefixes(held []heldRecord, offset int) (more bool) {
	for i, h := range held {
		var prefix [8]byte
		key := s.record(h).Key
		more = copy(prefix[:], key[min(offset, len(key)):]) > 0 || more
		held[i].prefix = binary.BigEndian.Uint64(prefix[:])
	}
	return more
}

func (s *Sorter) sortedHeld(yield func(Record, error) bool) {
	s.sortFrom(s.held, 0)
	for _, h := range s.held {
		if !yield(s.record(h), nil) {
			return
		}
	}
}

// spill writes what is held as a run, and merges runs so that few are ever read at once.
func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = NewFile(); err != nil {
			return err
		}
	}
	err = s.writeRun(s.sortedHeld, 0)
	s.arena, s.held = s.arena[:0], s.held[:0]
	for n := len(s.runs); err == nil && n >= fanIn && s.runs[n-fanIn].level == s.runs[n-1].level; n = len(s.runs) {
		merging := slices.Clone(s.runs[n-fanIn:])
		s.runs = s.runs[:n-fanIn]
		err = s.writeRun(s.merge(merging), merging[0].level+1)
	}
	return err
}

func (s *Sorter) writeRun(records iter.Seq2[Record, error], level int) error {
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.size), bufferSize)
	start := s.size
	for record, err := range records {
		if err != nil {
			return err
		}
		sizes := binary.AppendUvarint(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(record.Key))), uint64(len(record.Value)))
		for _, part := range [...][]byte{sizes, record.Key, record.Value} {
			n, _ := out.Write(part) // Flush reports the failure.
			s.size += int64(n)
		}
	}
	s.runs = append(s.runs, run{start, s.size, level})
	return Explain(out.Flush())
}

// Sorted yields every record added since the last Reset.
func (s *Sorter) Sorted() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if len(s.runs) == 0 {
			s.sortedHeld(yield)
		} else if err := s.spill(); err != nil {
			yield(Record{}, err)
		} else {
			s.merge(s.runs)(yield)
		}
	}
}

type runReader struct {
	wire.Reader
	Record
	age int
}

func (r *runReader) next() bool {
	if r.AtEnd() {
		return false
	}
	keySize, valueSize := int(r.Uvarint()), int(r.Uvarint())
	data := r.Bytes(keySize + valueSize)
	if !r.Failed() {
		r.Record = Record{data[:keySize], data[keySize:]}
	}
	return !r.Failed()
}

func (s *Sorter) merge(runs []run) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var queue []*runReader // by falling key, so that the next is last
		advance := func(r *runReader) bool {
			if r.next() {
				at, _ := slices.BinarySearchFunc(queue, r, func(a, b *runReader) int { return cmp.Or(bytes.Compare(b.Key, a.Key), b.age-a.age) })
				queue = slices.Insert(queue, at, r)
			} else if r.Failed() {
				yield(Record{}, Explain(r.Err()))
			}
			return !r.Failed()
		}
		for age, run := range runs {
			r := &runReader{age: age}
			r.ResetStream(io.NewSectionReader(s.file, run.start, run.end-run.start), run.start, run.end, make([]byte, bufferSize))
			if !advance(r) {
				return
			}
		}
		for len(queue) > 0 {
			r := queue[len(queue)-1]
			if queue = queue[:len(queue)-1]; !yield(r.Record, nil) || !advance(r) {
				return
			}
		}
	}
}

// Reset empties the sorter for reuse.
func (s *Sorter) Reset() { s.arena, s.held, s.runs, s.size = s.arena[:0], s.held[:0], s.runs[:0], 0 }

// Close frees the sorter's file.
func (s *Sorter) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
