package compat

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/javaser"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A shape says what data means. Flink also compares some settings of a serializer that leave the meaning alone.

const (
	genericRecord = "org.apache.avro.generic.GenericRecord"
	avroClass     = "the Avro class"
)

// settings holds every value that each setting has anywhere in a snapshot, in stored order.
type settings map[string][]string

func settingsOf(snapshot []byte) settings {
	var root *serde.Snapshot
	found := settings{}
	if serde.Parse(snapshot, serde.Options{}, func(p *serde.Parser) { root = p.Snapshot() }) == nil {
		found.collect(root)
	}
	return found
}

func (found settings) collect(s *serde.Snapshot) {
	var r wire.Reader
	r.Reset(s.Raw)
	r.UTF()
	if r.I32(); s.OuterVersion > 0 && s.Version == 3 {
		r.Skip(8) // a composite's magic number and outer version
	}
	add := func(name string, setting any) { found[name] = append(found[name], fmt.Sprint(setting)) }
	switch className(s.Class) {
	case "AvroSerializerSnapshot":
		add(avroClass, serde.AvroClass(s))
	case "GenericArraySerializerSnapshot":
		add("the class of an array's elements", r.UTF())
	case "NullableSerializer$NullableSerializerSnapshot":
		add("the padding of a null", r.I32())
	case "BinaryRowDataSerializer$BinaryRowDataSerializerSnapshot":
		add("the number of columns", r.I32())
	case "SortedMapSerializerSnapshot":
		add("the sort order", sortOrder(javaser.Read(&r)))
	case "ScalaEnumSerializerSnapshot":
		class := value.ShortName(r.UTF())
		for n := r.Count(6); n > 0 && !r.Failed(); n-- {
			add("the ID of "+class+"."+r.UTF(), r.I32())
		}
	}
	for _, nested := range s.Nested {
		found.collect(nested)
	}
}

// sortOrder describes what the equals method of SQL's ComparableRecordComparator looks at, bar the types.
func sortOrder(comparator javaser.Value) string {
	var columns []string
	positions := comparator.Field("compareKeyPositions")
	for i := range positions.Len() {
		direction, nulls := "DESC", "FIRST"
		if comparator.Field("compareOrders").Index(i).Bool() {
			direction = "ASC"
		}
		if comparator.Field("nullsIsLast").Index(i).Bool() {
			nulls = "LAST"
		}
		columns = append(columns, fmt.Sprintf("f%d %s NULLS %s", positions.Index(i).Int(), direction, nulls))
	}
	return cmp.Or(strings.Join(columns, ", "), comparator.Class())
}

// compareSettings adds the stored settings that the new job has otherwise.
func (c *comparison) compareSettings(stored, declared settings) {
	// Once fields come or go, a place in one list says nothing of the other.
	inPlace := Worst(c.found) < Migrated
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		before, after := stored[name], declared[name]
		gone, come := missingFrom(after, before), missingFrom(before, after)
		if inPlace && len(before) == len(after) {
			for i := range before {
				if before[i] != after[i] {
					gone, come = before[i:], after[i:]
				}
			}
		}
		if len(gone) == 0 || len(come) == 0 {
			continue
		}
		from, to := gone[0], come[0]
		if name == avroClass && (from == genericRecord || to == genericRecord) {
			c.add(Unjudged, "", "%s %s became %s, which only RocksDB can follow, and only if the job still has the old class", name, from, to)
		} else {
			c.add(Refused, "", "%s %s became %s", name, from, to)
		}
	}
}
