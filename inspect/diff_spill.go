package inspect

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/spill"
)

// partitions divides the records of both sides by the hash of their identities, in a temporary file.
// Each partition is a chain of chunks, newest first, so that memory does not follow their number.
type partitions struct {
	file      *spill.File
	seed      maphash.Seed
	chunkSize int

	mu    sync.Mutex
	end   int64
	last  [2][]chunk
	bytes []int64 // of the old side
}

type chunk struct{ start, size int64 }

const (
	chunkHeaderSize  = 16 // the chunk before
	recordHeaderSize = 28
)

// newPartitions takes a guess at the stored size of the old rows.
func newPartitions(oldBytes, budget int64) (*partitions, error) {
	const fewest, most, expansion = 16, 512, 16
	count := int(min(max(oldBytes*expansion/budget, fewest), most))
	file, err := spill.NewFile()
	if err != nil {
		return nil, err
	}
	return &partitions{
		file: file, seed: maphash.MakeSeed(), chunkSize: int(min(max(budget/4/int64(count), 4<<10), 256<<10)),
		last: [2][]chunk{make([]chunk, count), make([]chunk, count)}, bytes: make([]int64, count),
	}, nil
}

// partitionWriter adds one side's records. Several may work at once.
type partitionWriter struct {
	*partitions
	side    int
	buffers [][]byte
}

// writer keeps its buffers in space, which it may replace by a larger one.
func (p *partitions) writer(side int, space *[]byte) *partitionWriter {
	w := &partitionWriter{partitions: p, side: side}
	size := len(p.bytes) * p.chunkSize
	*space = slices.Grow((*space)[:0], size)[:size]
	for buffer := range slices.Chunk(*space, p.chunkSize) {
		w.buffers = append(w.buffers, buffer[:chunkHeaderSize])
	}
	return w
}

func (w *partitionWriter) add(r *record) error {
	i := int(maphash.Bytes(w.seed, r.identity) >> 32 * uint64(len(w.buffers)) >> 32)
	switch size := recordHeaderSize + len(r.identity) + len(r.value); {
	case chunkHeaderSize+size > w.chunkSize:
		return w.write(w.side, i, appendRecordHead(make([]byte, chunkHeaderSize), r), r.value)
	case len(w.buffers[i])+size > w.chunkSize:
		if err := w.write(w.side, i, w.buffers[i], nil); err != nil {
			return err
		}
		w.buffers[i] = w.buffers[i][:chunkHeaderSize]
	}
	w.buffers[i] = appendRecord(w.buffers[i], r)
	return nil
}

func (w *partitionWriter) flush() (err error) {
	for i := 0; i < len(w.buffers) && err == nil; i++ {
		err = w.write(w.side, i, w.buffers[i], nil)
	}
	return err
}

// write adds a chunk made of data, which starts with room for its header, and tail.
func (p *partitions) write(side, i int, data, tail []byte) error {
	if len(data) == chunkHeaderSize {
		return nil
	}
	p.mu.Lock()
	before, this := p.last[side][i], chunk{p.end, int64(len(data) + len(tail))}
	if p.last[side][i], p.end = this, p.end+this.size; side == oldSide {
		p.bytes[i] += this.size
	}
	p.mu.Unlock()
	binary.LittleEndian.PutUint64(data, uint64(before.start))
	binary.LittleEndian.PutUint64(data[8:], uint64(before.size))
	_, err := p.file.WriteAt(data, this.start)
	if err == nil && len(tail) > 0 {
		_, err = p.file.WriteAt(tail, this.start+int64(len(data)))
	}
	return spill.Explain(err)
}

func (p *partitions) source(side, i int) recordSource {
	return func(ctx context.Context, visit func(*record) error) error {
		var buffer []byte
		for c := p.last[side][i]; c.size > 0 && ctx.Err() == nil; {
			buffer = slices.Grow(buffer[:0], int(c.size))[:c.size]
			if _, err := p.file.ReadAt(buffer, c.start); err != nil {
				return spill.Explain(err)
			}
			if err := eachRecord(buffer[chunkHeaderSize:], visit); err != nil {
				return err
			}
			c = chunk{int64(binary.LittleEndian.Uint64(buffer)), int64(binary.LittleEndian.Uint64(buffer[8:]))}
		}
		return ctx.Err()
	}
}

func appendRecord(dst []byte, r *record) []byte { return append(appendRecordHead(dst, r), r.value...) }

// appendRecordHead leaves out the value.
func appendRecordHead(dst []byte, r *record) []byte {
	le := binary.LittleEndian
	var header [recordHeaderSize]byte
	le.PutUint32(header[0:], uint32(len(r.identity)))
	le.PutUint32(header[4:], uint32(len(r.value)))
	le.PutUint64(header[8:], uint64(r.lastAccess))
	le.PutUint32(header[16:], r.size)
	le.PutUint32(header[20:], r.form)
	if le.PutUint16(header[24:], r.keyGroup); r.unsplit {
		header[26] = 1
	}
	if r.digested {
		header[27] = 1
	}
	return append(append(dst, header[:]...), r.identity...)
}

// eachRecord undoes appendRecord.
func eachRecord(data []byte, visit func(*record) error) (err error) {
	for r := new(record); len(data) > 0 && err == nil; err = visit(r) {
		le, header := binary.LittleEndian, data[:recordHeaderSize]
		r.identity = data[recordHeaderSize:][:le.Uint32(header[0:])]
		r.value = data[recordHeaderSize+len(r.identity):][:le.Uint32(header[4:])]
		r.recordFacts = recordFacts{int64(le.Uint64(header[8:])), le.Uint32(header[16:]), le.Uint32(header[20:]), recordMarks{le.Uint16(header[24:]), header[26] == 1, header[27] == 1}}
		data = data[recordHeaderSize+len(r.identity)+len(r.value):]
	}
	return err
}
