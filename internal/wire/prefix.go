package wire

import (
	"encoding/binary"
	"math/bits"
)

// CommonPrefix counts the bytes with which a and b both start.
func CommonPrefix(a, b []byte) (n int) {
	const block = 256
	size := min(len(a), len(b))
	for ; n < size; n += block {
		if end := min(n+block, size); string(a[n:end]) != string(b[n:end]) {
			break
		}
	}
	for ; n+8 <= size; n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return min(n, size)
}
