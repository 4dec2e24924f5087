package parquetfile

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/stateinspect/stateinspect/savepoint/export/internal/spare"
)

// pieceBytes is how much is compressed at once. A Snappy block is a length and then instructions,
// so the instructions for several pieces join into one.
const pieceBytes = 256 << 10

// compress appends to body the Snappy instructions for data.
func (t *Table) compress(body [][]byte, data []byte) [][]byte {
	scratch := spare.Grow(nil, s2.MaxEncodedLen(min(len(data), pieceBytes)))
	defer spare.Release(scratch)
	for piece := range slices.Chunk(data, pieceBytes) {
		compressed := s2.EncodeSnappy(scratch[:cap(scratch)], piece)
		_, lengthSize := binary.Uvarint(compressed)
		body = t.keep(body, compressed[lengthSize:])
	}
	return body
}

// seal compresses the values so far and then tail, which may be huge and is not copied. The page ends with this row.
func (c *Column) seal(tail []byte) {
	c.sealed = c.table.compress(c.table.compress(c.sealed, c.values), tail)
	c.sealedSize += len(c.values) + len(tail)
	c.values = c.values[:0]
	c.table.pending = max(c.table.pending, pageBytes)
}

func appendLevels(dst, levels []byte, most uint8) ([]byte, error) {
	scratch := spare.Grow(nil, len(levels)+len(levels)/8)
	defer spare.Release(scratch)
	encoded, err := (&rle.Encoding{BitWidth: bits.Len8(most)}).EncodeLevels(scratch, levels)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(encoded))), encoded...), err
}

// appendRun appends so many of one number, in the encoding of levels and of dictionary indexes.
func appendRun(dst []byte, length int, number uint8) []byte {
	return append(binary.AppendUvarint(dst, uint64(length)<<1), number)
}

// takeLevels encodes the levels of the open page.
func (c *Column) takeLevels() (levels []byte, err error) {
	if c.maxRepetition > 0 {
		if levels, err = appendLevels(levels, c.repetitions, c.maxRepetition); err != nil {
			return nil, err
		}
		c.repetitions = c.repetitions[:0]
	}
	if c.maxDefinition == 0 {
		return levels, nil
	}
	if c.pageNulls == 0 {
		run := appendRun(nil, c.entries, c.maxDefinition)
		return append(binary.LittleEndian.AppendUint32(levels, uint32(len(run))), run...), nil
	}
	if len(c.definitions) < c.entries {
		c.growDefinitions(c.entries)
	}
	defer fill(c.definitions[:c.entries], c.maxDefinition)
	return appendLevels(levels, c.definitions[:c.entries], c.maxDefinition)
}

func (c *Column) cutPage() error {
	levels, err := c.takeLevels()
	if err != nil {
		return err
	}
	err = c.addPage(dataPage(c.entries, c.pageNulls, format.Plain), levels)
	c.count, c.nulls = c.count+int64(c.entries), c.nulls+int64(c.pageNulls)
	c.entries, c.pageNulls = 0, 0
	return err
}

func dataPage(count, nulls int, encoding format.Encoding) format.PageHeader {
	return format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(count), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(nulls)},
	})}
}

// addPage makes a page of start and then the column's values, which it takes.
func (c *Column) addPage(header format.PageHeader, start []byte) error {
	plainSize := len(start) + c.sealedSize + len(c.values)
	body := c.table.compress([][]byte{binary.AppendUvarint(nil, uint64(plainSize))}, start)
	body = c.table.compress(append(body, c.sealed...), c.values)
	c.values, c.sealed, c.sealedSize = c.values[:0], nil, 0

	var size int
	var sum uint32
	for _, piece := range body {
		size, sum = size+len(piece), crc32.Update(sum, crc32.IEEETable, piece)
	}
	if max(size, plainSize) > math.MaxInt32 {
		return errors.New("a value takes more than 2 GiB, which Parquet cannot hold. Export this state as JSON Lines")
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(plainSize), int32(size), int32(sum)
	head, err := marshal(&header)
	c.pages = append(append(c.pages, head), body...)
	c.plainSize, c.stored = c.plainSize+int64(len(head)+plainSize), c.stored+int64(len(head)+size)
	return err
}

// addConstantPages writes a dictionary of one entry, and one run that refers to it.
func (c *Column) addConstantPages(rows int) (err error) {
	header := format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: 1})}
	if err := c.addPage(header, nil); err != nil {
		return err
	}
	const bitWidth, entry = 1, 0
	c.count, c.dictionarySize = int64(rows), c.stored
	return c.addPage(dataPage(rows, 0, format.RLEDictionary), appendRun([]byte{bitWidth}, rows, entry))
}

func marshal[T any](v *T) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), v) }
