package serde

import (
	"encoding/binary"

	"github.com/twmb/murmur3"

	"github.com/stateinspect/stateinspect/internal/javaser"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// RowDataName is the name of the shape of a SQL row whose column names are not stored.
const RowDataName = "RowData"

func init() {
	register(innerSnapshot(sqlTypePackage, "RowData"), 3, readRowData)
	register(innerSnapshot(sqlTypePackage, "BinaryRowData"), 3, func(p *Parser, _ *Snapshot) Type {
		p.I32() // The number of fields is all that it stores.
		return &untypedRow{described: described{&value.Shape{Kind: value.Opaque, Name: "BinaryRowData"}, Variable}}
	})
}

func readRowData(p *Parser, s *Snapshot) Type {
	var logical []javaser.Value
	for n := p.Count(4); n > 0 && !p.Failed(); n-- {
		logical = append(logical, javaser.Read(&p.Reader))
	}
	fields := p.nested(s, len(logical))
	for i, serializer := range fields {
		fields[i] = p.column(logical[i], serializer)
	}
	return &rowData{column: *newRowColumn(RowDataName, numbered(fields))}
}

type rowData struct {
	column
	binaryRowHash
}

// columnOf returns the SQL type that typ stores, or nil.
func columnOf(typ Type) *column {
	if row, ok := typ.(*rowData); ok {
		return &row.column
	}
	c, _ := typ.(*column)
	return c
}

// AsKey returns typ as it encodes the key of keyed state or of a timer. Flink SQL builds a key with
// generated code, which keeps room for a null wide DECIMAL or TIMESTAMP where its serializer keeps none.
// A DataStream job may build its keys either way, so such a key is still Ambiguous.
func AsKey(typ Type) Type {
	row, ok := typ.(*rowData)
	if !ok {
		return typ
	}
	key := *row
	key.projected = true
	return &key
}

// binaryRowHash is the hashCode of a BinaryRowData, the class of every key that Flink SQL makes.
type binaryRowHash struct{ alwaysHashable }

func (binaryRowHash) HashCode(r *wire.Reader) int32 {
	const seed = 42
	if ahead := r.Buffered(); len(ahead) >= 4 && int(binary.BigEndian.Uint32(ahead)) == len(ahead)-4 { // A key on its own.
		r.Advance(len(ahead))
		return int32(murmur3.SeedSum32(seed, ahead[4:]))
	}
	return int32(murmur3.SeedSum32(seed, r.Framed()))
}

// untypedRow can be measured and hashed, but only the job knows its columns.
type untypedRow struct {
	described
	binaryRowHash
}

func (u *untypedRow) Decode(r *wire.Reader, t *value.Tape) {
	ahead, start := r.Buffered(), r.Offset()
	if r.Skip(r.Count(1)); t != nil {
		t.Opaque(u.shape, ahead[:r.Offset()-start])
	}
}

func (u *untypedRow) Encode(w *wire.Writer, v value.Value) error {
	data, ok := v.ToOpaque()
	if !ok || DecodeWhole(new(wire.Reader), u, data, nil) != nil {
		return v.Mismatch("the $opaque bytes of a " + u.shape.Name)
	}
	w.Bytes(data)
	return nil
}
