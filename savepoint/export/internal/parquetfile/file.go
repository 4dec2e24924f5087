package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/parquet-go/parquet-go/format"
)

const magic = "PAR1"

// File takes tables of one schema, from any goroutine, and makes each a row group.
type File struct {
	mu     sync.Mutex
	w      io.Writer
	schema []Type
	offset int64
	rows   int64
	groups [][]byte // the footer's entries, encoded: as structs they would take ten times the memory
}

// NewFile starts a file for tables like model.
func NewFile(w io.Writer, model *Table) (*File, error) {
	_, err := io.WriteString(w, magic)
	return &File{w: w, schema: model.schema, offset: int64(len(magic))}, err
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// Add writes a table, which is of no use afterwards.
func (f *File) Add(t *Table) error {
	defer t.release()
	if t.rows == 0 {
		return nil
	}
	if err := t.finish(); err != nil {
		return err
	}
	out := writers.Get().(*bufio.Writer)
	defer writers.Put(out)
	defer out.Reset(nil)
	out.Reset(f.w)
	f.mu.Lock()
	defer f.mu.Unlock()
	group := format.RowGroup{NumRows: int64(t.rows), FileOffset: f.offset, Ordinal: int16(min(len(f.groups), math.MaxInt16))}
	for _, c := range t.Columns {
		meta := format.ColumnMetaData{
			Type: c.physical, PathInSchema: c.path, Codec: format.Snappy, DataPageOffset: f.offset,
			Encoding: []format.Encoding{format.Plain, format.RLE}, Statistics: format.Statistics{NullCount: c.nulls},
		}
		if c.plainText {
			declared := &f.schema[c.schemaIndex]
			declared.LogicalType, declared.ConvertedType = String.LogicalType, String.ConvertedType
		}
		if c.constant {
			meta.DictionaryPageOffset, meta.DataPageOffset, meta.Encoding = f.offset, f.offset+c.dictionarySize, append(meta.Encoding, format.RLEDictionary)
		}
		for _, page := range c.pages {
			_, _ = out.Write(page) // Flush reports it.
		}
		meta.NumValues, meta.TotalUncompressedSize, meta.TotalCompressedSize = c.count, c.plainSize, c.stored
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		group.TotalByteSize += c.plainSize
		group.TotalCompressedSize += c.stored
		f.offset += c.stored
	}
	entry, err := marshal(&group)
	f.groups, f.rows = append(f.groups, entry), f.rows+group.NumRows
	return errors.Join(err, out.Flush())
}

// Close writes the footer.
func (f *File) Close() error {
	head, err := marshal(&format.FileMetaData{Version: 1, Schema: f.schema, NumRows: f.rows, RowGroups: []format.RowGroup{}})
	if err != nil {
		return err
	}
	// The footer ends in the header of its empty list of row groups and a stop byte. The real list goes there.
	const longListOfStructs, stop = 0xfc, 0
	head = binary.AppendUvarint(append(head[:len(head)-2], longListOfStructs), uint64(len(f.groups)))
	out, size := bufio.NewWriter(f.w), 0
	for _, piece := range append(append([][]byte{head}, f.groups...), []byte{stop}) {
		_, _ = out.Write(piece) // Flush reports it.
		size += len(piece)
	}
	if size > math.MaxInt32 {
		return errors.New("the state is too large for one Parquet file. Export it in several shards")
	}
	_, _ = out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return out.Flush()
}
