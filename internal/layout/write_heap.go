package layout

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/s2"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// CopyHeapStates writes the key groups of a heap source to out, which already holds the new header, and returns
// their offsets. It keeps the states that ids gives a new ID, and needs only their borders, not their values.
func CopyHeapStates(ctx context.Context, source Source, ids map[*State]int, out Output) ([]int64, error) {
	h := source.(*heap)
	c := &heapCopy{ids: ids, out: out, bytes: newStream(ctx, h.blob, h.blob.Size, nil), snappy: newSnappyWriter()}
	defer c.bytes.close()
	c.scan = &heapScan{heap: h, request: Request{Want: func(*State) bool { return false }}, stream: newStream(ctx, h.blob, h.blob.Size, nil)}
	defer c.scan.stream.close()
	offsets := make([]int64, len(h.extents))
	for i, e := range h.extents {
		offsets[i] = out.Size()
		if err := c.group(h.Groups.First+i, e); err != nil {
			return nil, err
		}
	}
	return offsets, nil
}

type heapCopy struct {
	scan   *heapScan
	bytes  *stream // follows the scan, to copy what that has measured
	ids    map[*State]int
	out    Output
	snappy *s2.Writer
}

func (c *heapCopy) group(keyGroup int, e extent) error {
	if _, err := c.out.Write(binary.BigEndian.AppendUint32(nil, uint32(keyGroup))); err != nil {
		return err
	}
	h := c.scan
	stored := h.stream.seek(e)
	stored.Expect(int32(keyGroup), "key group")
	h.entry.KeyGroup, h.muted, h.seen = keyGroup, true, make([]bool, len(h.States))
	for range h.States {
		next := c.plainState
		if h.Compressed {
			next = c.compressedState
		}
		if err := next(stored); err != nil {
			return err
		}
	}
	if stored.ExpectEnd(); stored.Failed() {
		return h.stream.fault(nil, keyGroup, stored.Err())
	}
	return nil
}

func (c *heapCopy) plainState(r *wire.Reader) error {
	h := c.scan
	state := h.nextState(r)
	start := r.Offset()
	if state != nil {
		if left := h.entries(r, state); r.FailedWith(serde.ErrOpaque) {
			h.reportHidden(r, state, left)
		}
	}
	switch id, kept := c.ids[state]; {
	case r.FailedWith(serde.ErrOpaque):
		return &Fault{State: state, KeyGroup: h.entry.KeyGroup, Offset: -1, Err: &HiddenError{States: []string{"the states behind it"}}}
	case r.Failed():
		return h.stream.fault(state, h.entry.KeyGroup, r.Err())
	case kept:
		return c.copyState(c.out, id, c.bytes, c.bytes.seek(extent{start, r.Offset()}))
	}
	return nil
}

func (c *heapCopy) compressedState(*wire.Reader) error {
	r := c.scan.stream.inflate(true)
	id, kept := c.ids[c.scan.nextState(r)]
	if !kept {
		return c.copyState(io.Discard, id, c.scan.stream, r)
	}
	c.snappy.Reset(c.out)
	if err := c.copyState(c.snappy, id, c.scan.stream, r); err != nil {
		return err
	}
	return c.snappy.Flush()
}

func (c *heapCopy) copyState(to io.Writer, id int, from *stream, r *wire.Reader) error {
	_, err := to.Write(binary.BigEndian.AppendUint16(nil, uint16(id)))
	if err == nil {
		err = copyRest(to, r)
	}
	if r.Failed() {
		return from.fault(nil, c.scan.entry.KeyGroup, r.Err())
	}
	return err
}
