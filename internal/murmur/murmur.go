// Package murmur has the steps of the 32-bit MurmurHash3, for hashing numbers without turning them into bytes.
package murmur

import "math/bits"

// Mix takes one block into a hash.
func Mix(hash, block int32) int32 {
	k := bits.RotateLeft32(uint32(block)*0xcc9e2d51, 15) * 0x1b873593
	return int32(bits.RotateLeft32(uint32(hash)^k, 13)*5 + 0xe6546b64)
}

// Finish ends a hash of the given length.
func Finish(hash int32, length int) int32 {
	h := uint32(hash) ^ uint32(length)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return int32(h ^ h>>16)
}
