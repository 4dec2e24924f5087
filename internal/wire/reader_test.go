package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"
)

func streamOver(data []byte, end int64) *Reader {
	r := new(Reader)
	r.ResetStream(iotest.HalfReader(bytes.NewReader(data)), 0, end, make([]byte, 5))
	return r
}

// replay runs the reads that steps encode, and returns everything they gave.
func replay(r *Reader, steps []byte) []byte {
	var w Writer
	for _, step := range steps {
		switch n := int(step >> 3); step & 7 {
		case 0:
			w.U8(r.U8())
		case 1:
			w.U16(r.U16())
		case 2:
			w.I32(r.I32())
		case 3:
			w.I64(r.I64())
		case 4:
			w.Bytes(r.Bytes(n))
		case 5:
			r.Skip(n)
		case 6:
			r.Pin()
			r.Skip(n)
			r.U16()
			w.Bytes(r.Unpin())
		case 7:
			w.Uvarint(r.Uvarint())
		}
		w.Bool(r.Failed())
		w.Bool(r.AtEnd())
	}
	return w.Buf
}

func FuzzStreamReadsAsASliceDoes(f *testing.F) {
	random := rand.NewChaCha8([32]byte{1})
	for range 50 {
		data, steps := make([]byte, 300), make([]byte, 40)
		_, _ = random.Read(data)
		_, _ = random.Read(steps)
		f.Add(data, steps)
	}
	f.Fuzz(func(t *testing.T, data, steps []byte) {
		want := replay(NewReader(data), steps)
		for _, end := range []int64{int64(len(data)), Unbounded} {
			if got := replay(streamOver(data, end), steps); !bytes.Equal(got, want) {
				t.Errorf("with end %d: got %x, want %x", end, got, want)
			}
			seeking := new(Reader)
			seeking.ResetStream(bytes.NewReader(data), 0, end, make([]byte, 4))
			if got := replay(seeking, steps); !bytes.Equal(got, want) {
				t.Errorf("with end %d and a source that seeks: got %x, want %x", end, got, want)
			}
		}
	})
}

func TestFirstErrorIsKeptWithItsOffset(t *testing.T) {
	r := NewReader([]byte{0, 0, 0, 7, 1})
	r.I32()
	r.I64()
	r.Failf("later")
	located, _ := errors.AsType[*Error](r.Err())
	if located == nil || located.Offset != 4 || !errors.Is(located, ErrShort) || r.U8() != 0 {
		t.Errorf("got %v, want ErrShort at byte 4 and zeros from then on", r.Err())
	}
}

func TestSetEndHidesAndRevealsBytes(t *testing.T) {
	r := streamOver([]byte("abcdefgh"), 8)
	outer := r.SetEnd(3)
	if got := string(r.Rest()); got != "abc" || !r.AtEnd() {
		t.Errorf("up to the inner end: %q", got)
	}
	if r.SetEnd(outer); string(r.Rest()) != "defgh" {
		t.Error("the bytes behind the inner end are lost")
	}
}

func TestCorruptLengthAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := streamOver(slices.Concat([]byte{0x7f, 0xff, 0xff, 0xff}, make([]byte, 1000)), Unbounded)
	r.Framed()
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; !r.FailedWith(ErrShort) || grown > 1<<20 {
		t.Errorf("got %v after allocating %d bytes", r.Err(), grown)
	}
}

func TestSourceErrorIsReported(t *testing.T) {
	r := new(Reader)
	r.ResetStream(iotest.ErrReader(io.ErrClosedPipe), 0, Unbounded, nil)
	if !r.AtEnd() || !errors.Is(r.Err(), io.ErrClosedPipe) {
		t.Errorf("got %v", r.Err())
	}
}

func TestModifiedUTF8(t *testing.T) {
	for text, stored := range map[string]string{
		"":              "\x00\x00",
		"a\x00é":        "\x00\x05a\xc0\x80\xc3\xa9",
		"😀":             "\x00\x06\xed\xa0\xbd\xed\xb8\x80",
		"\xed\xa0\x80x": "\x00\x04\xed\xa0\x80x",
	} {
		var w Writer
		if err := w.UTF(text); err != nil || string(w.Buf) != stored {
			t.Errorf("%q is written as %x (%v), want %x", text, w.Buf, err, stored)
		}
		if got := NewReader([]byte(stored)).UTF(); got != text {
			t.Errorf("%x is read as %q, want %q", stored, got, text)
		}
	}
	if err := new(Writer).UTF(string(make([]byte, 40000))); err == nil {
		t.Error("80,000 bytes were written behind a 16-bit length")
	}
}
