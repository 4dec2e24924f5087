// Package wire reads and writes the primitives of Java's DataInput and DataOutput.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// Unbounded is the end of a stream whose length is not known.
const Unbounded = math.MaxInt64

// readAhead bounds a refill beyond what was asked for, so that a window that has grown stays in the cache.
const readAhead = 256 << 10

// ErrShort means that the data ends in the middle of an item.
var ErrShort = errors.New("the data ends too early")

// Error is a failure at a known offset.
type Error struct {
	Offset int64
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("at byte %d: %v", e.Offset, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Reader decodes from a byte slice, or from a stream through a window that it refills.
//
// It keeps the first error, and from then on every read returns zero: check Err after a
// batch of reads, and Failed in any loop whose count came from the data.
type Reader struct {
	buf []byte // the readable part of the window: up to filled or to end, whichever is first
	pos int

	filled int
	base   int64 // offset of buf[0]
	end    int64
	pin    int // start of the bytes that a refill must keep, plus one; 0 for none
	src    io.Reader
	err    error
	fault  Error // storage for err, so that an expected failure does not allocate
}

// NewReader reads from data. Slices that it returns alias data.
func NewReader(data []byte) *Reader {
	r := new(Reader)
	r.Reset(data)
	return r
}

// Reset starts over on data.
func (r *Reader) Reset(data []byte) {
	r.buf, r.pos, r.filled, r.base, r.end, r.pin, r.src, r.err = data, 0, len(data), 0, int64(len(data)), 0, nil, nil
}

// ResetStream starts over on src, whose first byte is at offset start and which ends at
// offset end, or is Unbounded. The window grows only to hold one item that is larger.
// Slices that the reader returns are valid until its next read.
func (r *Reader) ResetStream(src io.Reader, start, end int64, window []byte) {
	*r = Reader{buf: window[:0], base: start, end: end, src: src}
}

// Window returns the memory that a streaming reader has come to use, for another ResetStream.
func (r *Reader) Window() []byte { return r.buf[:cap(r.buf)] }

// Streaming reports whether returned slices are borrowed from a window.
func (r *Reader) Streaming() bool { return r.src != nil }

// Offset is the position of the next byte.
func (r *Reader) Offset() int64 { return r.base + int64(r.pos) }

// Remaining is the number of bytes before the end; huge if that is Unbounded.
func (r *Reader) Remaining() int64 { return r.end - r.Offset() }

// AtEnd reports whether no byte is left, or the reader has failed.
func (r *Reader) AtEnd() bool { return r.pos >= len(r.buf) && !r.more() }

// Done reports whether a reader over a slice has read all of it without failing.
func (r *Reader) Done() bool { return r.pos == r.filled && r.err == nil }

func (r *Reader) more() bool {
	return r.err == nil && r.Remaining() > 0 && r.fill(1, r.end == Unbounded)
}

// SetEnd moves the end to an offset and returns the old one, which the caller may set again.
func (r *Reader) SetEnd(end int64) int64 {
	old := r.end
	r.end = end
	r.expose()
	return old
}

func (r *Reader) expose() {
	if r.err == nil {
		r.buf = r.buf[:max(int64(r.pos), min(int64(r.filled), r.end-r.base))]
	}
}

// Failed reports whether the reader holds an error.
func (r *Reader) Failed() bool { return r.err != nil }

// FailedWith reports whether the reader's error matches target. It does not allocate.
func (r *Reader) FailedWith(target error) bool { return r.err != nil && errors.Is(r.fault.Err, target) }

// Err returns the first failure, as an *Error.
func (r *Reader) Err() error {
	if r.err == nil {
		return nil
	}
	fault := r.fault
	return &fault
}

// Fail records err at the current offset, unless there already is a failure.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.fault = Error{Offset: r.Offset(), Err: err}
		r.err = &r.fault
		r.buf = r.buf[:r.pos]
	}
}

// Failf is Fail with a formatted message.
func (r *Reader) Failf(format string, args ...any) {
	if r.err == nil {
		r.Fail(fmt.Errorf(format, args...))
	}
}

// Recover forgets the failure and the pin. The position stays where it is.
func (r *Reader) Recover() {
	r.err, r.pin = nil, 0
	r.expose()
}

// Pin keeps the bytes from here on in the window, until Unpin or Rewind.
// Once the reader has failed it does nothing, so the pin still marks the value that failed.
func (r *Reader) Pin() {
	if r.err == nil {
		r.pin = r.pos + 1
	}
}

// Unpin returns the bytes read since Pin. After a failure it returns nil and keeps the pin.
func (r *Reader) Unpin() []byte {
	if r.err != nil {
		return nil
	}
	start := r.pin - 1
	r.pin = 0
	return r.buf[start:r.pos]
}

// Rewind returns to the pin and forgets any failure.
func (r *Reader) Rewind() {
	r.pos = r.pin - 1
	r.Recover()
}

// Buffered returns the unread bytes that are at hand, for loops that decode in place and then Advance.
func (r *Reader) Buffered() []byte { return r.buf[r.pos:] }

// Advance steps over n bytes of Buffered. Unlike Skip it is inlined.
func (r *Reader) Advance(n int) { r.pos += n }

// Need makes n bytes available through Buffered, or fails.
func (r *Reader) Need(n int) bool { return uint(n) <= uint(len(r.buf)-r.pos) || r.fill(n, false) }

func (r *Reader) fill(n int, endIsFine bool) bool {
	if r.err != nil {
		return false
	}
	if n < 0 {
		r.Failf("a length is negative (%d)", n)
		return false
	}
	if r.src == nil || int64(n) > r.Remaining() {
		r.Fail(ErrShort)
		return false
	}
	keep := r.pos
	if r.pin > 0 {
		keep, r.pin = r.pin-1, 1
	}
	window := r.buf[:cap(r.buf)]
	if keep > 0 {
		r.filled = copy(window, window[keep:r.filled])
		r.base, r.pos = r.base+int64(keep), r.pos-keep
	}
	var err error
	for r.filled-r.pos < n && err == nil {
		if r.filled == len(window) {
			window = r.grow(window, r.pos+n)
		}
		var got int
		got, err = r.src.Read(window[r.filled:min(len(window), max(r.pos+n, r.filled)+readAhead)])
		r.filled += got
	}
	r.buf = window[:r.pos]
	r.expose()
	switch {
	case r.filled-r.pos >= n:
		return true
	case err != io.EOF:
		r.Fail(err)
	case !endIsFine:
		r.Fail(ErrShort)
	}
	return false
}

// grow follows the data that really arrives, so that a corrupt length cannot cause a huge allocation.
func (r *Reader) grow(window []byte, need int) []byte {
	const smallest, largestLeap = 4 << 10, 64
	size := max(len(window)+min(len(window), max(readAhead, len(window)/4)), smallest)
	if need > size {
		size = min(need+smallest, size*largestLeap)
	}
	grown := make([]byte, size)
	copy(grown, window)
	return grown
}

// Bytes returns the next n bytes without copying them, or nil on failure. Never append to them.
func (r *Reader) Bytes(n int) []byte {
	if !r.Need(n) {
		return nil
	}
	r.pos += n
	return r.buf[r.pos-n : r.pos]
}

// Skip steps over n bytes. It holds them in memory only when pinned, and does not read them if the source can seek.
func (r *Reader) Skip(n int) {
	if uint(n) <= uint(len(r.buf)-r.pos) {
		r.pos += n
		return
	}
	r.skipAcrossRefills(n)
}

func (r *Reader) skipAcrossRefills(n int) {
	if n < 0 || r.pin > 0 || int64(n) > r.Remaining() {
		r.Bytes(n)
		return
	}
	// The last byte is read, to prove that it is there.
	if seeker, ok := r.src.(io.Seeker); ok && r.err == nil && n-1 > r.filled-r.pos {
		if _, err := seeker.Seek(int64(n-1-(r.filled-r.pos)), io.SeekCurrent); err != nil {
			r.Fail(err)
			return
		}
		r.base, r.buf, r.pos, r.filled, n = r.Offset()+int64(n-1), r.buf[:0], 0, 0, 1
	}
	for n > 0 && r.Need(1) {
		step := min(n, len(r.buf)-r.pos)
		r.pos += step
		n -= step
	}
}

// Rest returns everything up to the end.
func (r *Reader) Rest() []byte {
	if r.end != Unbounded {
		return r.Bytes(int(r.Remaining()))
	}
	r.Pin()
	for !r.AtEnd() {
		r.pos = len(r.buf)
	}
	return r.Unpin()
}

// U8 reads one byte.
func (r *Reader) U8() byte {
	if r.pos >= len(r.buf) && !r.fill(1, false) {
		return 0
	}
	r.pos++
	return r.buf[r.pos-1]
}

// TakeZero steps over the next byte if it is at hand and zero. Unlike Bool it is inlined.
func (r *Reader) TakeZero() bool {
	if uint(r.pos) < uint(len(r.buf)) && r.buf[r.pos] == 0 {
		r.pos++
		return true
	}
	return false
}

// Bool reads a boolean. Java writes only 0 and 1, so anything else is damage.
func (r *Reader) Bool() bool {
	if r.pos >= len(r.buf) && !r.fill(1, false) {
		return false
	}
	b := r.buf[r.pos]
	if b > 1 {
		r.Failf("expected a boolean, found byte %#02x", b)
		return false
	}
	r.pos++
	return b == 1
}

// U16 reads a big-endian unsigned short.
func (r *Reader) U16() uint16 {
	if len(r.buf)-r.pos < 2 && !r.fill(2, false) {
		return 0
	}
	r.pos += 2
	return binary.BigEndian.Uint16(r.buf[r.pos-2:])
}

// I16 reads a big-endian short.
func (r *Reader) I16() int16 { return int16(r.U16()) }

// I32 reads a big-endian int.
func (r *Reader) I32() int32 {
	if len(r.buf)-r.pos < 4 && !r.fill(4, false) {
		return 0
	}
	r.pos += 4
	return int32(binary.BigEndian.Uint32(r.buf[r.pos-4:]))
}

// I64 reads a big-endian long.
func (r *Reader) I64() int64 {
	if len(r.buf)-r.pos < 8 && !r.fill(8, false) {
		return 0
	}
	r.pos += 8
	return int64(binary.BigEndian.Uint64(r.buf[r.pos-8:]))
}

// Uvarint reads up to 64 bits, seven to a byte, lowest first.
func (r *Reader) Uvarint() uint64 {
	var v uint64
	for shift := 0; shift < 64; shift += 7 {
		b := r.U8()
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	r.Failf("a variable-length integer is longer than 64 bits")
	return 0
}

// Count reads an int that counts items of at least itemSize bytes, and fails if they cannot fit.
// On an Unbounded stream that proves little, so append as items arrive rather than allocate ahead.
func (r *Reader) Count(itemSize int) int {
	n := int64(r.I32())
	if n < 0 || n*int64(itemSize) > r.Remaining() {
		r.Failf("a count or length of %d does not fit in the data", n)
		return 0
	}
	return int(n)
}

// Framed reads an int length and returns that many bytes.
func (r *Reader) Framed() []byte { return r.Bytes(r.Count(1)) }

// Expect reads an int and fails unless it is want.
func (r *Reader) Expect(want int32, what string) {
	if got := r.I32(); got != want {
		r.Failf("expected %s %#x, found %#x", what, uint32(want), uint32(got))
	}
}

// ExpectEnd fails if bytes are left.
func (r *Reader) ExpectEnd() {
	if !r.AtEnd() {
		r.Failf("unexpected bytes follow")
	}
}
