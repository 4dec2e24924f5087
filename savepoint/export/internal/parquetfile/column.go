package parquetfile

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/export/internal/spare"
)

// Column collects values in Parquet's plain encoding. Each comes with its repetition level.
type Column struct {
	// The page that is being filled.
	values      []byte
	lastSize    int // of the last value
	entries     int // values and nulls
	pageNulls   int
	repetitions []byte
	// definitions holds maxDefinition but where there is a null. It may end anywhere after the last null.
	definitions []byte
	// sealed is the compressed form of sealedSize bytes that come before values.
	sealed     [][]byte
	sealedSize int

	maxDefinition, maxRepetition uint8
	plainText                    bool // its JSON must not be declared as such
	schemaIndex                  int
	constant                     bool
	physical                     format.Type
	path                         []string
	table                        *Table

	// The finished pages of the row group.
	pages                           [][]byte
	count, nulls, plainSize, stored int64
	dictionarySize                  int64
}

func (c *Column) addEntry(repetition uint8) {
	if c.entries++; c.maxRepetition > 0 {
		c.repetitions = append(c.repetitions, repetition)
	}
}

// reserve makes room for so many bytes.
func (c *Column) reserve(size int) {
	if cap(c.values)-len(c.values) < size {
		c.values = spare.Grow(c.values, size)
	}
}

// Null adds the absence of a value, below the group that has this definition level.
func (c *Column) Null(repetition, definition uint8) {
	if c.entries >= len(c.definitions) {
		c.growDefinitions(c.entries + 1)
	}
	c.definitions[c.entries] = definition
	c.addEntry(repetition)
	c.pageNulls++
}

func (c *Column) growDefinitions(length int) {
	start := len(c.definitions)
	c.definitions = spare.Grow(c.definitions, length-start)
	c.definitions = c.definitions[:cap(c.definitions)]
	fill(c.definitions[start:], c.maxDefinition)
}

func fill(levels []byte, level uint8) {
	levels[0] = level
	for filled := 1; filled < len(levels); filled *= 2 {
		copy(levels[filled:], levels[:filled])
	}
}

// Bool adds a boolean.
func (c *Column) Bool(repetition uint8, v bool) {
	bit := (c.entries - c.pageNulls) & 7
	if c.addEntry(repetition); bit == 0 {
		c.values = append(c.values, 0)
	}
	var set byte
	if v {
		set = 1
	}
	c.values[len(c.values)-1] |= set << bit
}

// Int32 adds a 32-bit integer.
func (c *Column) Int32(repetition uint8, v int32) {
	c.reserve(4)
	c.addEntry(repetition)
	c.values, c.lastSize = binary.LittleEndian.AppendUint32(c.values, uint32(v)), 4
}

// Int64 adds a 64-bit integer.
func (c *Column) Int64(repetition uint8, v int64) {
	c.reserve(8)
	c.addEntry(repetition)
	c.values, c.lastSize = binary.LittleEndian.AppendUint64(c.values, uint64(v)), 8
}

// Int128 adds the two halves of a number in two's complement.
func (c *Column) Int128(repetition uint8, high, low uint64) {
	c.reserve(16)
	c.addEntry(repetition)
	c.values, c.lastSize = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(c.values, high), low), 16
}

// Float adds a 32-bit floating-point number.
func (c *Column) Float(repetition uint8, v float32) { c.Int32(repetition, int32(math.Float32bits(v))) }

// Double adds a 64-bit floating-point number.
func (c *Column) Double(repetition uint8, v float64) { c.Int64(repetition, int64(math.Float64bits(v))) }

// Bytes adds a string or a byte array.
func (c *Column) Bytes(repetition uint8, v []byte) {
	if len(c.values)+len(v) > pageBytes {
		c.Int32(repetition, int32(len(v)))
		c.seal(v)
		return
	}
	c.reserve(4 + len(v))
	c.addEntry(repetition)
	c.values, c.lastSize = wire.AppendShort(binary.LittleEndian.AppendUint32(c.values, uint32(len(v))), v), 4+len(v)
}

// repeat adds the last value or null so many times more.
func (c *Column) repeat(times int) {
	if last := c.entries - 1; last < len(c.definitions) && c.definitions[last] != c.maxDefinition {
		for range times {
			c.Null(0, c.definitions[last])
		}
		return
	}
	c.reserve(times * c.lastSize)
	values, last := c.values, c.values[len(c.values)-c.lastSize:]
	for range times {
		values = wire.AppendShort(values, last)
	}
	c.values, c.entries = values, c.entries+times
}
