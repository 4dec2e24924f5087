package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

func nonFiniteName(f float64) string {
	switch {
	case f > 0:
		return "Infinity"
	case f < 0:
		return "-Infinity"
	}
	return "NaN"
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	abs := math.Abs(f)
	// Prices and the like have few digits. No two decimals of up to 15 digits are the same double, so one that matches is the shortest.
	if millionths := uint64(abs*1e6 + 0.5); bits == 64 && abs < 1e9 && float64(int64(millionths))/1e6 == abs {
		return appendMillionths(dst, math.Signbit(f), millionths)
	}
	switch {
	case abs == 0 || abs >= 1e-6 && abs < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	case abs <= math.MaxFloat64:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return append(append(append(dst, '"'), nonFiniteName(f)...), '"')
}

func appendMillionths(dst []byte, negative bool, millionths uint64) []byte {
	if negative {
		dst = append(dst, '-')
	}
	dst = AppendInt(dst, int64(millionths/1e6))
	fraction := eightDigits(millionths%1e6) >> 8 // The point takes the place of a leading zero.
	if fraction == 0 {
		return dst
	}
	dst = binary.LittleEndian.AppendUint64(dst, (fraction|asciiZeros)-('0'-'.'))
	return dst[:len(dst)-bits.LeadingZeros64(fraction)/8]
}

// AppendInt appends v in decimal. Most of a dump is integers, and this makes eight digits
// at a time where strconv makes two.
func AppendInt(dst []byte, v int64) []byte {
	const block = 100_000_000
	u := uint64(v)
	if v < 0 {
		dst, u = append(dst, '-'), -u
	}
	switch {
	case u < 10:
		return append(dst, byte('0'+u))
	case u >= block:
		return binary.LittleEndian.AppendUint64(AppendInt(dst, int64(u/block)), eightDigits(u%block)|asciiZeros)
	}
	// The length comes from u and not from its digits, so that the next write need not wait for those.
	zeros := 8 - int((u+digitCounts[bits.Len32(uint32(u))&31])>>32)
	dst = binary.LittleEndian.AppendUint64(dst, (eightDigits(u)|asciiZeros)>>(8*zeros&63))
	return dst[:len(dst)-zeros]
}

const asciiZeros = 0x0101010101010101 * '0'

// digitCounts holds, for each bit length, what to add to a number so that its upper half is its count of digits.
var digitCounts = func() (table [32]uint64) {
	digits, power := uint64(1), uint64(10)
	for length := 1; length <= 29; length++ {
		if power <= 1<<(length-1) {
			digits, power = digits+1, power*10
		}
		table[length] = (digits+1)<<32 - power
	}
	return table
}()

// threeDigits spreads each number below 1000 over three bytes, first digit lowest.
var threeDigits = func() (table [1024]uint32) {
	for n := range uint32(1000) {
		table[n] = n/100 | n/10%10<<8 | n%10<<16
	}
	return table
}()

// eightDigits does the same for u < 10^8.
func eightDigits(u uint64) uint64 {
	millions, thousands := uint32(u)/1e6, uint32(u)/1e3
	return uint64(threeDigits[millions&1023]>>8) | uint64(threeDigits[(thousands-millions*1e3)&1023])<<16 |
		uint64(threeDigits[(uint32(u)-thousands*1e3)&1023])<<40
}
