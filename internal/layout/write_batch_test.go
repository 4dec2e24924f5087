package layout

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/keygroup"
)

// chunkSink keeps each chunk, and checks the size that was announced for it.
type chunkSink struct {
	chunks [][]byte
	sizes  []int
}

func (s *chunkSink) Begin(_, size int) error {
	s.chunks, s.sizes = append(s.chunks, nil), append(s.sizes, size)
	return nil
}

func (s *chunkSink) Write(p []byte) (int, error) {
	last := len(s.chunks) - 1
	s.chunks[last] = append(s.chunks[last], p...)
	return len(p), nil
}

func TestLongListPassesThroughTheDisk(t *testing.T) {
	fixed := serde.Opaque("byte", 1)
	state := &State{Kind: KindList, Key: fixed, Namespace: fixed}
	var sink chunkSink
	var batch Batch
	batch.Reset(64<<20, 128)
	batch.Flush = func() error { return batch.Drain(&sink) }
	want := map[byte][]byte{}
	for key, list := range []struct{ keyGroup, elements int }{{9, 2}, {3, 3 * longestHeldList / 1000}, {3, 2}, {5, longestHeldList / 500}} {
		var elements [][]byte
		for i := range list.elements {
			elements = append(elements, fmt.Appendf(nil, "%1000d", i))
			entry := &Entry{State: state, Key: []byte{byte(key)}, Namespace: []byte{0}, Value: elements[i], Index: i, Run: uint64(key + 1)}
			if err := batch.Add(list.keyGroup, 0, entry); err != nil || len(batch.data) > 2*longestHeldList {
				t.Fatalf("%d bytes are held (%v)", len(batch.data), err)
			}
		}
		want[byte(key)] = bytes.Join(elements, []byte{listDelimiter})
	}
	if err := batch.Flush(); err != nil {
		t.Fatal(err)
	}
	var keys []byte
	for i, chunk := range sink.chunks {
		err := ReadChunk(chunk, func(_ int, key, value []byte) error {
			if keys = append(keys, key[1]); !bytes.Equal(value, want[key[1]]) {
				t.Errorf("list %d has %d bytes, want %d", key[1], len(value), len(want[key[1]]))
			}
			return nil
		})
		if err != nil || len(chunk) != sink.sizes[i] {
			t.Errorf("a chunk of %d bytes was announced as %d (%v)", len(chunk), sink.sizes[i], err)
		}
	}
	if !slices.Equal(keys, []byte{1, 0, 2, 3}) {
		t.Errorf("the lists come as %v", keys)
	}
}

type memoryOutput struct{ bytes.Buffer }

func (o *memoryOutput) Size() int64 { return int64(o.Len()) }

func TestCompressedBytesDoNotDependOnTheSizeOfWrites(t *testing.T) {
	data := bytes.Repeat([]byte("some rows "), 50_000)
	written := func(step int) []byte {
		var out memoryOutput
		out.WriteString("header")
		w := NewCanonicalWriter(&out, keygroup.Range{}, []int64{0}, true)
		err := w.Begin(0, len(data))
		for piece := range slices.Chunk(data, step) {
			_, failure := w.Write(piece)
			err = errors.Join(err, failure)
		}
		if err = errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	if !bytes.Equal(written(1000), written(200_000)) {
		t.Error("long writes give other blocks")
	}
}
