// Package keygroup is the arithmetic that takes a key to its key group, and a key group to its subtask.
//
// A job has as many key groups as its max parallelism. A key never changes group; rescaling only moves
// whole groups between subtasks. Every function expects 1 ≤ parallelism ≤ maxParallelism ≤ [UpperBound].
package keygroup

import (
	"math"
	"math/bits"

	"github.com/stateinspect/stateinspect/internal/murmur"
)

// UpperBound is the largest max parallelism that Flink accepts.
const UpperBound = 32768

const (
	smallestDefault = 128
	oneBytePrefixes = 128
)

// Of returns the key group of a key whose Java hashCode is given.
func Of(hashCode int32, maxParallelism int) int {
	mixed := murmur.Finish(murmur.Mix(0, hashCode), 4)
	if mixed == math.MinInt32 {
		return 0
	}
	return int(uint32(max(mixed, -mixed)) % uint32(maxParallelism))
}

// Subtask returns the index of the subtask that owns a key group.
func Subtask(keyGroup, parallelism, maxParallelism int) int {
	return keyGroup * parallelism / maxParallelism
}

// RangeOf returns the key groups that a subtask owns.
func RangeOf(subtask, parallelism, maxParallelism int) Range {
	return Range{
		First: (subtask*maxParallelism + parallelism - 1) / parallelism,
		Last:  ((subtask+1)*maxParallelism - 1) / parallelism,
	}
}

// PrefixWidth returns how many bytes hold the key group at the front of a stored key.
func PrefixWidth(maxParallelism int) int {
	if maxParallelism > oneBytePrefixes {
		return 2
	}
	return 1
}

// DefaultMaxParallelism returns the max parallelism that Flink picks for a new job that sets none.
func DefaultMaxParallelism(parallelism int) int {
	withHeadroom := parallelism + parallelism/2
	powerOfTwo := 1 << bits.Len(uint(withHeadroom-1))
	return min(max(powerOfTwo, smallestDefault), UpperBound)
}
