package layout

import (
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/stateinspect/stateinspect/keygroup"
)

// An Output is a stream being written that knows its length so far.
type Output interface {
	io.Writer
	Size() int64
}

// CanonicalWriter is the [GroupSink] that writes the key groups of a canonical stream, behind its header.
type CanonicalWriter struct {
	offsets []int64
	out     Output
	body    io.Writer
	snappy  *s2.Writer // nil unless compressed
	groups  keygroup.Range
	current int // -1 between groups
}

// NewCanonicalWriter writes to out, which already holds the header. It sets the offset of each key group that
// arrives; that of an empty one stays 0. Flink seeks to every group, so they may come in any order.
func NewCanonicalWriter(out Output, groups keygroup.Range, offsets []int64, compressed bool) *CanonicalWriter {
	w := &CanonicalWriter{offsets: offsets, out: out, body: out, groups: groups, current: -1}
	if compressed {
		w.snappy = newSnappyWriter()
		w.body = w.snappy
	}
	return w
}

func newSnappyWriter() *s2.Writer {
	return s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1))
}

// Begin implements [GroupSink]. It refuses a group that is not this handle's, or that is over: Flink would lose it silently.
func (w *CanonicalWriter) Begin(keyGroup, _ int) error {
	if keyGroup == w.current {
		return nil
	}
	if !w.groups.Contains(keyGroup) || w.offsets[keyGroup-w.groups.First] != 0 {
		return fmt.Errorf("key group %d arrives out of turn in the handle for %s", keyGroup, w.groups)
	}
	if err := w.Close(); err != nil {
		return err
	}
	if w.current, w.offsets[keyGroup-w.groups.First] = keyGroup, w.out.Size(); w.snappy != nil {
		w.snappy.Reset(w.out)
	}
	return nil
}

// Write gives the same stream however its input is cut, which two runs of one shard rely on.
func (w *CanonicalWriter) Write(p []byte) (int, error) {
	const belowOneBlock = 32 << 10 // The Snappy writer would end a block with a longer write.
	for piece := range slices.Chunk(p, belowOneBlock) {
		if _, err := w.body.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

var groupEnd = []byte{endOfGroup >> 8, endOfGroup & 0xff}

// Close ends the last key group.
func (w *CanonicalWriter) Close() error {
	if w.current < 0 {
		return nil
	}
	w.current = -1
	if _, err := w.body.Write(groupEnd); err != nil || w.snappy == nil {
		return err
	}
	return w.snappy.Flush()
}
