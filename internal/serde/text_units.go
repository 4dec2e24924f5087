package serde

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/stateinspect/stateinspect/internal/wire"
)

// appendUnits reads n UTF-16 units, each a varint, and appends them as WTF-8.
func appendUnits(dst []byte, r *wire.Reader, n int) []byte {
	data := r.Buffered()
	// UTF-8 takes at most half as much again as the stored form.
	room := min(3*n, len(data)+len(data)/2)
	if n >= unitBlock {
		dst, data, n = appendUnitBlocks(slices.Grow(dst, room+len(blockOutput{})), data, n)
	} else {
		dst = slices.Grow(dst, room)
	}
	for ; n > 0 && len(data) > 0; n-- {
		if data[0] < 0x80 {
			dst, data = append(dst, data[0]), data[1:]
			continue
		}
		if len(data) < 2 || data[1] >= 0x80 && (len(data) < 3 || data[2] >= 0x80) {
			break
		}
		unit, size := longUnit(uint32(binary.LittleEndian.Uint16(data)) | uint32(data[min(2, len(data)-1)])<<16)
		dst, data = wire.AppendUnit(dst, unit), data[size:]
	}
	r.Advance(len(r.Buffered()) - len(data))
	skipUnits(r, n, true) // It says what is wrong with any that are left.
	return dst
}

// longUnit decodes a unit of two or three bytes from the start of a little-endian word.
func longUnit(word uint32) (unit uint16, size uint8) {
	third := word >> 15 & 1
	return uint16(word&0x7f | word>>1&0x3f80 | word>>2&0xc000&-third), uint8(2 + third)
}

// unitForms holds the WTF-8 of each unit, with its length in the top byte.
var unitForms = sync.OnceValue(func() *[1 << 16]uint32 {
	forms := new([1 << 16]uint32)
	for unit := range forms {
		var form [4]byte
		form[3] = byte(len(wire.AppendUnit(form[:0], uint16(unit))))
		forms[unit] = binary.LittleEndian.Uint32(form[:])
	}
	return forms
})

const (
	unitBlock = 64
	lastStart = unitBlock - 6 // A pair of surrogates that starts here still ends in the block.
)

// A blockOutput takes a word at any index that a byte can hold, so writing to it needs no check of bounds.
type blockOutput [256 + 8]byte

// appendUnitBlocks does the bulk of a long text, and returns what is left. It finds all long units of a block
// first, because a branch on the length of each is mispredicted at every change of script.
func appendUnitBlocks(dst, data []byte, n int) (_, rest []byte, left int) {
	forms := unitForms()
	for n >= unitBlock && len(data) >= unitBlock+8 {
		block := (*[unitBlock + 8]byte)(data)
		var continued uint64 // the top bit of each byte
		for i := 0; i < unitBlock; i += 8 {
			continued = continued>>8 | binary.LittleEndian.Uint64(block[i:])&topBits*0x0002040810204081&(0xff<<56)
		}
		if continued&(continued>>1)&(continued>>2) != 0 {
			break
		}
		starts := continued &^ (continued << 1) & (1<<(lastStart+1) - 1)
		read, written := convertBlock((*blockOutput)(dst[len(dst):cap(dst)]), block, starts, forms)
		end := max(read, lastStart+1)
		dst, data = append(dst[:len(dst)+int(written)], block[read:end]...), data[end:]
		n -= int(end) - bits.OnesCount64(continued<<(unitBlock-end))
	}
	return dst, data, n
}

// convertBlock goes as far as the last long unit. It calls nothing, so that all it needs stays in registers.
func convertBlock(out *blockOutput, block *[unitBlock + 8]byte, starts uint64, forms *[1 << 16]uint32) (read, written uint8) {
	le := binary.LittleEndian
	for ; starts != 0; starts &= starts - 1 {
		start := uint8(bits.TrailingZeros64(starts)) % unitBlock
		for { // the ASCII before it
			le.PutUint64(out[written:][:8], le.Uint64(block[read%unitBlock:][:8]))
			if start-read <= 8 {
				break
			}
			read, written = read+8, written+8
		}
		word := le.Uint64(block[start:][:8])
		unit, size := longUnit(uint32(word))
		read, written = start+size, written+start-read
		if unit&0xfc00 == 0xd800 {
			if low, _ := longUnit(uint32(word >> 24)); low&0xfc00 == 0xdc00 && word>>31&1 != 0 {
				c := 0x10000 + uint32(unit&0x3ff)<<10 + uint32(low&0x3ff)
				le.PutUint32(out[written:][:4], 0x808080f0|c>>18|c>>12&0x3f<<8|c>>6&0x3f<<16|c&0x3f<<24)
				read, written, starts = read+3, written+4, starts&(starts-1)
				continue
			}
		}
		form := forms[unit]
		le.PutUint32(out[written:][:4], form)
		written += uint8(form >> 24)
	}
	return read, written
}
