// Package parquetfile lays out a Parquet file from columns that many goroutines fill and compress.
//
// It uses the format and the encoders of parquet-go, but not its Writer: here a value goes straight
// into its page, and an idle column holds no buffers.
package parquetfile

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Type is the type of a column or of a group.
type Type = format.SchemaElement

func primitive(physical format.Type, logical format.LogicalTypeValue, converted ...deprecated.ConvertedType) Type {
	typ := Type{Type: thrift.New(physical), LogicalType: format.LogicalType{Value: logical}}
	if len(converted) > 0 {
		typ.ConvertedType = thrift.New(converted[0])
	}
	return typ
}

// The types that have no parameters.
var (
	Bool   = primitive(format.Boolean, nil)
	Int32  = primitive(format.Int32, nil)
	Int64  = primitive(format.Int64, nil)
	Float  = primitive(format.Float, nil)
	Double = primitive(format.Double, nil)
	Bytes  = primitive(format.ByteArray, nil)
	String = primitive(format.ByteArray, &format.StringType{}, deprecated.UTF8)
	JSON   = primitive(format.ByteArray, &format.JsonType{}, deprecated.Json)
	Date   = primitive(format.Int32, &format.DateType{}, deprecated.Date)

	Struct = Type{}
	List   = Type{LogicalType: format.LogicalType{Value: &format.ListType{}}, ConvertedType: thrift.New(deprecated.List)}
	Map    = Type{LogicalType: format.LogicalType{Value: &format.MapType{}}, ConvertedType: thrift.New(deprecated.Map)}
)

// The most digits that a decimal of 8 and of 16 bytes holds.
const (
	NarrowDigits = 18
	WideDigits   = 38
)

// Decimal is written with [Column.Int64] up to [NarrowDigits], and with [Column.Int128] beyond.
func Decimal(precision, scale int32) Type {
	typ := primitive(format.Int64, &format.DecimalType{Precision: precision, Scale: scale}, deprecated.Decimal)
	typ.Precision, typ.Scale = thrift.New(precision), thrift.New(scale)
	if precision > NarrowDigits {
		typ.Type, typ.TypeLength = thrift.New(format.FixedLenByteArray), thrift.New[int32](16)
	}
	return typ
}

func unit(nanos bool) format.TimeUnit {
	if nanos {
		return format.TimeUnit{Value: &format.NanoSeconds{}}
	}
	return format.TimeUnit{Value: &format.MicroSeconds{}}
}

// Timestamp counts microseconds or nanoseconds from 1970, in UTC or in no zone.
func Timestamp(utc, nanos bool) Type {
	return primitive(format.Int64, &format.TimestampType{IsAdjustedToUTC: utc, Unit: unit(nanos)})
}

// Time counts microseconds or nanoseconds from midnight.
func Time(nanos bool) Type { return primitive(format.Int64, &format.TimeType{Unit: unit(nanos)}) }

// How often a field occurs in its group.
const (
	Required = format.Required
	Optional = format.Optional
	Repeated = format.Repeated
)

// Group is a place in a table's schema. Fields must be added depth first.
type Group struct {
	// Definition and Repetition are the levels of a value that is present here.
	Definition, Repetition uint8

	table *Table
	at    int
	path  []string
}

// Group adds a group.
func (g Group) Group(name string, occurs format.FieldRepetitionType, typ Type) Group {
	t := g.table
	t.schema[g.at].NumChildren = thrift.New(t.schema[g.at].NumChildren.V + 1)
	typ.Name, typ.RepetitionType = name, thrift.New(occurs)
	g.at, g.path, t.schema = len(t.schema), append(g.path[:len(g.path):len(g.path)], name), append(t.schema, typ)
	if occurs != Required {
		g.Definition++
	}
	if occurs == Repeated {
		g.Repetition++
	}
	return g
}

// Column adds a column.
func (g Group) Column(name string, occurs format.FieldRepetitionType, typ Type) *Column {
	leaf := g.Group(name, occurs, typ)
	column := &Column{
		table: g.table, schemaIndex: leaf.at, physical: typ.Type.V, path: leaf.path, maxDefinition: leaf.Definition, maxRepetition: leaf.Repetition,
	}
	g.table.Columns = append(g.table.Columns, column)
	return column
}

// Constant adds a string column that is the same in every row, and is never written to.
func (g Group) Constant(name string, text []byte) {
	column := g.Column(name, Required, String)
	column.Bytes(0, text)
	column.constant = true
}
