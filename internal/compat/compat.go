// Package compat compares a stored type with the one that a new job declares, by the rules that Flink's
// serializer snapshots apply on restore.
package compat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

// Effect is what a difference does to a restore, from the mildest to the worst.
type Effect int

// The effects.
const (
	None         Effect = iota
	Reconfigured        // Flink adjusts the new serializer to the stored bytes
	Unseen              // the descriptions agree, but they leave out the layout of a class
	Unjudged            // the descriptions differ, and only the job's own code can say whether that is fine
	Migrated            // Flink rewrites the values
	Dropped             // Flink rewrites the values, and leaves a part of them out
	Refused             // Flink fails
)

// Difference is one place where two types differ.
type Difference struct {
	Effect Effect
	// Path leads to the place, as in ".lines[].sku". It is empty for the type itself.
	Path   string
	Reason string
	// OldClass and NewClass are set if one class stands where another did.
	OldClass, NewClass string
}

// Type is a type and, if at hand, the serializer snapshot that it is all or part of.
type Type struct {
	Shape    *value.Shape
	Snapshot []byte
}

// Compare lists what Flink will find when a job that declares one type restores state that was stored with another.
func Compare(stored, declared Type) []Difference {
	c := comparison{
		identical:   stored.Snapshot != nil && bytes.Equal(stored.Snapshot, declared.Snapshot),
		genericAvro: bytes.Contains(declared.Snapshot, []byte(genericRecord)),
	}
	c.compare("", stored.Shape, declared.Shape)
	if !c.identical && Worst(c.found) < Refused {
		c.compareSettings(settingsOf(stored.Snapshot), settingsOf(declared.Snapshot))
	}
	return c.found
}

// Uses reports whether the type involves a serializer whose snapshot class has this text in its name.
func (t Type) Uses(class string) bool {
	return bytes.Contains(t.Snapshot, []byte(class)) ||
		t.Shape != nil && t.Shape.Contains(func(s *value.Shape) bool { return strings.Contains(s.Serializer, class) })
}

// Worst returns the worst effect among differences.
func Worst(differences []Difference) Effect {
	worst := None
	for _, d := range differences {
		worst = max(worst, d.Effect)
	}
	return worst
}

// Kryo is the class of the Kryo serializer's snapshot.
const Kryo = "KryoSerializerSnapshot"

func isKryo(s *value.Shape) bool { return family(s) == Kryo }
func isPojo(s *value.Shape) bool { return family(s) == "PojoSerializerSnapshot" }

// mostDifferences keeps the list short, and the time linear, for two types that have little in common.
const mostDifferences = 200

type comparison struct {
	found []Difference
	// identical says that the two snapshots have the same bytes, which settles any type of Flink's own.
	identical   bool
	genericAvro bool
}

func (c *comparison) add(effect Effect, path, format string, args ...any) {
	c.include("", []Difference{{Effect: effect, Path: path, Reason: fmt.Sprintf(format, args...)}})
}

func (c *comparison) include(path string, found []Difference) {
	for _, d := range found {
		if len(c.found) < mostDifferences || d.Effect > Worst(c.found) {
			d.Path = path + d.Path
			c.found = append(c.found, d)
		}
	}
}

const flinkPackage = "org.apache.flink."

// family names a serializer regardless of its package, which Flink has moved between releases.
func family(s *value.Shape) string {
	return strings.Replace(className(s.Serializer), "ArrayListSerializer", "ListSerializer", 1)
}

// className drops the package from a class of Flink's own.
func className(class string) string {
	if !strings.HasPrefix(class, flinkPackage) {
		return class
	}
	return class[strings.LastIndex(class, ".")+1:]
}

func isCustom(s *value.Shape) bool {
	return s.Serializer != "" && !strings.HasPrefix(s.Serializer, flinkPackage)
}

func (c *comparison) compare(path string, stored, declared *value.Shape) {
	sameSerializer := family(stored) == family(declared) && slices.Equal(stored.Wrappers, declared.Wrappers)
	switch {
	case !sameSerializer && isCustom(declared):
		c.add(Unjudged, path, "%s became %s, whose own code decides whether it can read the old bytes", describe(stored), describe(declared))
	case !sameSerializer:
		c.refuse(path, stored, declared)
	case stored.Schema != "" && declared.Schema != "" && strings.HasPrefix(family(stored), "Avro"):
		c.avro(path, stored.Schema, declared.Schema)
	case isKryo(stored) && stored.Name == declared.Name:
		c.add(Unseen, path, "Kryo stores no field list for %s", value.ShortName(stored.Name))
	case isKryo(stored), stored.Name != declared.Name && (isPojo(stored) || stored.Symbols != nil):
		reason := fmt.Sprintf("the class %s became %s", stored.Name, declared.Name)
		c.include(path, []Difference{{Effect: Refused, Reason: reason, OldClass: stored.Name, NewClass: declared.Name}})
	case isPojo(stored):
		c.pojo(path, stored, declared)
	case stored.Symbols != nil:
		c.enum(path, stored, declared)
	case isCustom(stored) || family(stored) == "JavaSerializer$JavaSerializerSnapshot":
		c.add(Unseen, path, "only the job's own code knows the layout of %s", stored.Name)
	case stored.Name == declared.Name && (stored.Kind == value.Opaque || stored.Kind == value.Union):
		if !c.identical {
			c.add(Unseen, path, "the snapshot does not spell out %s", value.ShortName(stored.Name))
		}
	default:
		c.composite(path, stored, declared)
	}
}

func (c *comparison) refuse(path string, stored, declared *value.Shape) {
	from, to := describe(stored), describe(declared)
	if from == to {
		from, to = from+" ("+family(stored)+")", to+" ("+family(declared)+")"
	}
	c.add(Refused, path, "%s became %s", from, to)
}

func describe(s *value.Shape) string {
	if isKryo(s) {
		return value.ShortName(s.Name) + " under Kryo"
	}
	return s.String()
}

func (c *comparison) pojo(path string, stored, declared *value.Shape) {
	c.pojoFields(path, stored, declared)
	for _, subclass := range stored.Variants {
		at := slices.IndexFunc(declared.Variants, func(s *value.Shape) bool { return s.Name == subclass.Name })
		if at < 0 {
			c.add(Unseen, path, "the new job does not describe the subclass %s until it stores one", value.ShortName(subclass.Name))
			continue
		}
		c.pojoFields(path+"<"+value.ShortName(subclass.Name)+">", subclass, declared.Variants[at])
	}
}

func (c *comparison) pojoFields(path string, stored, declared *value.Shape) {
	unmatched := make(map[string]*value.Shape, len(declared.Fields))
	for _, field := range declared.Fields {
		unmatched[field.Name] = field.Shape
	}
	for _, field := range stored.Fields {
		if shape, ok := unmatched[field.Name]; ok {
			c.compare(path+"."+field.Name, field.Shape, shape)
		} else {
			c.add(Dropped, path+"."+field.Name, "%s no longer has the field", value.ShortName(stored.Name))
		}
		delete(unmatched, field.Name)
	}
	for _, field := range declared.Fields {
		if _, isNew := unmatched[field.Name]; isNew {
			c.add(Migrated, path+"."+field.Name, "the field is new in %s", value.ShortName(declared.Name))
		}
	}
}

func (c *comparison) enum(path string, stored, declared *value.Shape) {
	if gone := missingFrom(declared.Symbols, stored.Symbols); len(gone) > 0 {
		c.add(Refused, path, "the enum %s lost %s", value.ShortName(stored.Name), strings.Join(gone, ", "))
	} else if !slices.Equal(stored.Symbols, declared.Symbols) {
		c.add(Reconfigured, path, "the enum %s has new or reordered constants", value.ShortName(stored.Name))
	}
}

func missingFrom(have, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(s string) bool { return slices.Contains(have, s) })
}

// composite compares the parts of a tuple, row, collection or scalar by position.
func (c *comparison) composite(path string, stored, declared *value.Shape) {
	if len(stored.Fields) != len(declared.Fields) {
		c.add(Refused, path, "%s has %d fields, and %s has %d", stored, len(stored.Fields), declared, len(declared.Fields))
		return
	}
	if stored.Kind != declared.Kind || len(stored.Variants) != len(declared.Variants) {
		c.refuse(path, stored, declared)
		return
	}
	parts := comparison{identical: c.identical, genericAvro: c.genericAvro}
	for i, field := range stored.Fields {
		parts.compare("."+field.Name, field.Shape, declared.Fields[i].Shape)
	}
	if stored.Key != nil {
		parts.compare("{key}", stored.Key, declared.Key)
	}
	if stored.Elem != nil {
		parts.compare("[]", stored.Elem, declared.Elem)
	}
	if len(stored.Fields) == 0 { // Where there are fields, the variants only repeat them.
		for i, variant := range stored.Variants {
			parts.compare("", variant, declared.Variants[i])
		}
	}
	c.include(path, parts.found)
	if Worst(parts.found) < Refused && stored.Name != declared.Name {
		c.renamed(path, stored, declared)
	}
}

func (c *comparison) renamed(path string, stored, declared *value.Shape) {
	if family(stored) == "TupleSerializerSnapshot" {
		c.add(Unjudged, path, "the class %s became %s, which restores only if the job still has the old class", stored.Name, declared.Name)
		return
	}
	c.add(Refused, path, "%s became %s", stored.Name, declared.Name)
}
