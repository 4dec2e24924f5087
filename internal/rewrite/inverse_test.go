package rewrite_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

type edits = []savepoint.Edit

// A reversible picks an edit of the zoo's snapshot as it now is, and the edit that undoes it.
type reversible func(t *testing.T, r *rand.Rand, sp *savepoint.Savepoint) (do, undo edits)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func prefixing(q savepoint.Query, change func(string) string) savepoint.Edit {
	return savepoint.TransformRows(q, func() func(*savepoint.Row) (savepoint.Revision, error) {
		var tape value.Tape
		return func(row *savepoint.Row) (savepoint.Revision, error) {
			key, err := row.Key()
			tape.Reset()
			tape.String(change(string(key.AppendPlain(nil))))
			return savepoint.Revision{Key: tape.Value(value.Mark{})}, err
		}
	})
}

// Each changes something that no other does, so that they can follow each other in any order.
var reversibles = []reversible{
	func(_ *testing.T, r *rand.Rand, sp *savepoint.Savepoint) (do, undo edits) {
		return edits{savepoint.MaxParallelism("", pick(r, 127, 129, 500, 32768))}, edits{savepoint.MaxParallelism("", sp.Operators[0].MaxParallelism)}
	},
	func(_ *testing.T, r *rand.Rand, sp *savepoint.Savepoint) (do, undo edits) {
		op := pick(r, "primitives", "types", "pojo-keys")
		stored, _ := sp.Operator(op)
		return edits{savepoint.Parallelism(op, 1+r.IntN(9))}, edits{savepoint.Parallelism(op, stored.Parallelism)}
	},
	func(*testing.T, *rand.Rand, *savepoint.Savepoint) (do, undo edits) {
		return edits{savepoint.Compress()}, nil
	},
	func(*testing.T, *rand.Rand, *savepoint.Savepoint) (do, undo edits) {
		swap := edits{savepoint.RenameUID("lists", "rules"), savepoint.RenameUID("rules", "lists")}
		return swap, swap
	},
	func(*testing.T, *rand.Rand, *savepoint.Savepoint) (do, undo edits) {
		swap := edits{savepoint.RenameState("ttl", "ttl-map", "ttl-list"), savepoint.RenameState("ttl", "ttl-list", "ttl-map")}
		return swap, swap
	},
	func(_ *testing.T, r *rand.Rand, _ *savepoint.Savepoint) (do, undo edits) {
		state := pick(r, "value", "list", "map", "reducing", "aggregating")
		return edits{savepoint.AddTTL("primitives", state, time.UnixMilli(5))}, edits{savepoint.StripTTL("primitives", state, time.UnixMilli(4))}
	},
	func(_ *testing.T, r *rand.Rand, _ *savepoint.Savepoint) (do, undo edits) {
		class := "judge.Samples$" + pick(r, "Order", "GiftOrder", "Address", "Status", "Account")
		return edits{savepoint.RenameClass(class, "moved.Class")}, edits{savepoint.RenameClass("moved.Class", class)}
	},
	func(_ *testing.T, r *rand.Rand, _ *savepoint.Savepoint) (do, undo edits) {
		place := pick(r, [2]string{"pojo", "extra"}, [2]string{"pojo-subclass", "shipTo.floor"}, [2]string{"scalars", "f3"}, [2]string{"row", "f0"},
			[2]string{"row", "f5.f1"}, [2]string{"arrays", "f4.street"})
		field := savepoint.Field{Operator: "types", State: place[0], Path: place[1]}
		return edits{savepoint.AddField(field, "String", pick(r, "", "text"))}, edits{savepoint.DropField(field)}
	},
	func(*testing.T, *rand.Rand, *savepoint.Savepoint) (do, undo edits) {
		q := savepoint.Query{Operator: "primitives"}
		return edits{prefixing(q, func(key string) string { return "é" + key })}, edits{prefixing(q, func(key string) string { return strings.TrimPrefix(key, "é") })}
	},
	func(t *testing.T, r *rand.Rand, sp *savepoint.Savepoint) (do, undo edits) {
		parity := r.IntN(2)
		q := savepoint.Query{Operator: pick(r, "tuple-keys", "custom", "kryo", "types", "ttl"), Filter: func() func(*savepoint.Row) (bool, error) {
			return func(row *savepoint.Row) (bool, error) {
				return (row.Index+int(row.Size()))%2 == parity && !row.HasIndex(), nil
			}
		}}
		rows, _ := dump(t, sp, q)
		if len(rows) == 0 {
			return nil, nil
		}
		return edits{savepoint.DeleteRows(q)}, edits{importing(string(rows))}
	},
	func(t *testing.T, _ *rand.Rand, sp *savepoint.Savepoint) (do, undo edits) {
		op, err := sp.Operator("Anonymous counter")
		must.Succeed(t, err)
		return edits{savepoint.DropOperator(op.ID.String())}, edits{savepoint.AddOperator(op, "")}
	},
}

func TestEditsAndTheirInversesGiveBackTheRows(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			c := flinktest.Load(t, zoo)
			sp := open(t, c.Snapshot())
			var undos []edits
			for _, i := range r.Perm(len(reversibles))[:5] {
				do, undo := reversibles[i](t, r, sp)
				sp, undos = rewrite(t, sp, do...), append([]edits{undo}, undos...)
			}
			if bytes.Equal(rowsOf(t, sp), rowsOf(t, open(t, c.Snapshot()))) {
				t.Fatal("the edits have changed nothing")
			}
			for _, undo := range undos {
				sp = rewrite(t, sp, undo...)
			}
			expectRows(t, c.Rows(t), rowsOf(t, sp), flinktest.Rules{Operators: c.CompleteOperators})
		})
	}
}

// A SQL key is found by its bytes, and how it stores a null wide DECIMAL depends on the code that built it.
func TestAKeyWithSeveralEncodingsIsImportedOnlyWithItsGroup(t *testing.T) {
	sp := fixture(t, "1.20.1-sql-types-hashmap-canonical")
	withoutGroups := strings.ReplaceAll(string(rowsOf(t, sp)), `"key_group"`, `"note"`)
	expectRefusal(t, sp, "can be stored as different bytes", savepoint.DeleteRows(savepoint.Query{}), importing(withoutGroups))
}

func TestDumpAndImportReproduceTheState(t *testing.T) {
	for _, name := range []string{zoo, demo, "1.20.1-windows-hashmap-checkpoint", "1.20.1-sql-types-hashmap-canonical", "2.3.0-sql-operators-rocksdb-canonical",
		"1.20.1-avro-hashmap-canonical", "1.20.1-scala-hashmap-canonical", "2.3.0-joins-rocksdb-canonical"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sp := fixture(t, name)
			rows := rowsOf(t, sp)
			expectRows(t, rows, rowsOf(t, rewrite(t, sp, savepoint.DeleteRows(savepoint.Query{}), importing(string(rows)))), flinktest.Rules{})
		})
	}
}
