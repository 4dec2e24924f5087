// Package spare passes buffers from one batch of rows to the next. An export makes thousands of batches,
// and each would otherwise grow its own and leave them to the collector.
package spare

import (
	"math/bits"
	"sync"
)

const smallestClass, largestClass = 6, 21

// pools[c] holds buffers with a capacity of at least 1<<c.
var pools [largestClass + 1]sync.Pool

// Grow returns a copy of b with room for n more bytes, and releases b.
func Grow(b []byte, n int) []byte {
	class := max(bits.Len(uint(len(b)+n-1)), smallestClass)
	var grown []byte
	if class > largestClass {
		grown = make([]byte, 0, len(b)+max(n, len(b)/4))
	} else if pooled, ok := pools[class].Get().(*[]byte); ok {
		grown = *pooled
	} else {
		grown = make([]byte, 0, 1<<class)
	}
	grown = append(grown, b...)
	Release(b)
	return grown
}

// Release takes a buffer that nothing refers to any more.
func Release(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= smallestClass && class <= largestClass {
		pools[class].Put(new(b[:0]))
	}
}
