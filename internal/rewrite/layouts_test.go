package rewrite_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func eachCase(t *testing.T, test func(t *testing.T, c flinktest.Case, sp *savepoint.Savepoint)) {
	for _, c := range flinktest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			test(t, c, open(t, c.Snapshot()))
		})
	}
}

func inFlight(sp *savepoint.Savepoint) (total int64) {
	for _, op := range sp.Operators {
		total += op.InFlightBytes
	}
	return total
}

func headers(t *testing.T, sp *savepoint.Savepoint, slot savepoint.Slot) (all []savepoint.Header) {
	for _, op := range sp.Operators {
		for _, h := range op.Handles {
			if h.Slot == slot {
				header, err := h.Header(t.Context())
				must.Succeed(t, err)
				all = append(all, header)
			}
		}
	}
	return all
}

func metadataOf(t *testing.T, sp *savepoint.Savepoint) *metadata.Snapshot {
	data, err := os.ReadFile(sp.MetadataFile)
	must.Succeed(t, err)
	parsed, err := metadata.Parse(wire.NewReader(data))
	must.Succeed(t, err)
	return parsed
}

func TestACopyIsSelfContained(t *testing.T) {
	eachCase(t, func(t *testing.T, _ flinktest.Case, sp *savepoint.Savepoint) {
		out := rewrite(t, sp)
		expectRows(t, rowsOf(t, sp), rowsOf(t, out), flinktest.Rules{})
		if inFlight(out) != inFlight(sp) || out.CheckpointID != sp.CheckpointID || out.Version != sp.Version {
			t.Error("the copy has other channel state, another checkpoint ID or another version")
		}
		for place, stream := range metadataOf(t, out).Streams() {
			if stream.Code != metadata.StreamInline && stream.Code != metadata.StreamRelative || place.Role == metadata.RoleShared {
				t.Errorf("%+v is not the copy's own", stream)
			}
		}
		if slices.ContainsFunc(headers(t, out, savepoint.SlotOperator), func(h savepoint.Header) bool { return h.WrongOffsets }) {
			t.Error("the wrong offsets of Flink 1.18.1 are still there")
		}
	})
}

func noRecipe() func(value.Value) (int32, error) {
	return func(key value.Value) (int32, error) {
		var hash int32
		for _, c := range string(key.Field("region").AppendPlain(nil)) + "/" + key.Field("number").String() {
			hash = 31*hash + c
		}
		return hash, nil
	}
}

// Neither number of groups divides the other, so the keys come home to Flink's own groups only by their true hash.
func TestKeysReturnToTheirGroups(t *testing.T) {
	eachCase(t, func(t *testing.T, c flinktest.Case, sp *savepoint.Savepoint) {
		there := []savepoint.Edit{savepoint.Canonical(), savepoint.MaxParallelism("", 1009), savepoint.Parallelism("", 5), savepoint.Compress()}
		var back []savepoint.Edit
		for _, op := range sp.Operators {
			back = append(back, savepoint.MaxParallelism(op.ID.String(), op.MaxParallelism), savepoint.Parallelism(op.ID.String(), op.Parallelism))
		}
		if c.Job == "java-keys" {
			expectRefusal(t, sp, "none of the usual ways", there...)
			there, back = append(there, savepoint.KeyHash("no-recipe", noRecipe)), append(back, savepoint.KeyHash("no-recipe", noRecipe))
		}
		want, hidden := dump(t, sp, savepoint.Query{})
		switch {
		case hidden:
			expectRefusal(t, sp, "would lose some", there...)
		case inFlight(sp) > 0:
			expectRefusal(t, sp, "in-flight records", there...)
		case c.MaxParallelism == 4:
			expectRefusal(t, sp, "that could be chance", there...)
		default:
			away := rewrite(t, sp, there...)
			expectRows(t, want, rowsOf(t, away), flinktest.Rules{Keep: keyed, Ignore: []string{"subtask", "key_group"}})
			expectRows(t, want, rowsOf(t, rewrite(t, away, back...)), flinktest.Rules{Keep: keyed})
			expectKeysAdjacent(t, away)
		}
	})
}

func expectKeysAdjacent(t *testing.T, sp *savepoint.Savepoint) {
	last, seen := map[string]string{}, map[string]bool{}
	for row, err := range sp.Rows(t.Context(), savepoint.Query{States: func(s *savepoint.State) bool {
		return s.Kind.Keyed() && s.Kind != savepoint.KindTimer && s.Namespace == nil
	}}) {
		must.Succeed(t, err)
		state := row.Operator.ID.String() + row.State.Name
		key := state + string(row.Bytes(savepoint.PartKey))
		if seen[key] && last[state] != key {
			t.Fatalf("the rows of a key of %s lie apart", row.State.Label())
		}
		seen[key], last[state] = true, key
	}
}

func TestCanonicalLeavesNoOtherLayout(t *testing.T) {
	eachCase(t, func(t *testing.T, _ flinktest.Case, sp *savepoint.Savepoint) {
		want, hidden := dump(t, sp, savepoint.Query{})
		if hidden || inFlight(sp) > 0 {
			_ = refusal(t, sp, savepoint.Canonical())
			return
		}
		out := rewrite(t, sp, savepoint.Canonical())
		expectRows(t, want, rowsOf(t, out), flinktest.Rules{})
		for _, header := range append(headers(t, out, savepoint.SlotKeyed), headers(t, out, savepoint.SlotRawKeyed)...) {
			if header.Layout != savepoint.LayoutCanonical && len(header.States) > 0 {
				t.Errorf("a handle is still %s", header.Layout)
			}
		}
	})
}

// In every operator the first state is dropped, and the second takes its name.
func TestRenamesAndDropsWorkOnEverySnapshot(t *testing.T) {
	eachCase(t, func(t *testing.T, _ flinktest.Case, sp *savepoint.Savepoint) {
		var edits []savepoint.Edit
		var replacements, gone []string
		for _, op := range sp.Operators {
			states, err := op.States(t.Context())
			must.Succeed(t, err)
			states = slices.DeleteFunc(states, func(s *savepoint.State) bool { return s.Kind == savepoint.KindTimer || s.Name == "" })
			if len(states) < 2 {
				continue
			}
			id, uid, place := op.ID.String(), "new "+op.ID.String(), `{"operator":"`+op.ID.String()+`","state":"`
			edits = append(edits, savepoint.DropState(id, states[0].Name), savepoint.RenameState(id, states[1].Name, states[0].Name), savepoint.RenameUID(id, uid))
			replacements = append(replacements, place+states[1].Name+`"`, `{"operator":"`+savepoint.IDOf(uid).String()+`","state":"`+states[0].Name+`"`,
				`{"operator":"`+id, `{"operator":"`+savepoint.IDOf(uid).String())
			gone = append(gone, place+states[0].Name+`"`)
		}
		var want []byte
		for line := range bytes.Lines(rowsOf(t, sp)) {
			if !slices.ContainsFunc(gone, func(place string) bool { return bytes.HasPrefix(line, []byte(place)) }) {
				want = append(want, line...)
			}
		}
		out := rewrite(t, sp, edits...)
		expectRows(t, []byte(strings.NewReplacer(replacements...).Replace(string(want))), rowsOf(t, out), flinktest.Rules{})
		before, after := headers(t, sp, savepoint.SlotKeyed), headers(t, out, savepoint.SlotKeyed)
		for i := range before {
			if before[i].Layout != after[i].Layout && before[i].Layout != savepoint.LayoutChangelog {
				t.Errorf("%s state has become %s", before[i].Layout, after[i].Layout)
			}
		}
	})
}

func TestParallelismPlacesStateAsFlinkDid(t *testing.T) {
	eachCase(t, func(t *testing.T, c flinktest.Case, sp *savepoint.Savepoint) {
		for parallelism, restored := range c.Restored(t) {
			rows := rowsOf(t, rewrite(t, sp, savepoint.Parallelism("", parallelism)))
			isUnion := func(p flinktest.Place) bool { return p.Kind == "operator-union" }
			expectRows(t, restored, rows, flinktest.Rules{Operators: c.CompleteOperators, Restored: true, Keep: func(p flinktest.Place) bool {
				return !isUnion(p) && p.State != "pojo-subclass" // which the heap backend leaves opaque
			}})
			expectRows(t, c.Rows(t), rows, flinktest.Rules{Restored: true, Ignore: []string{"subtask"}, Keep: isUnion})
		}
	})
}

func TestMergedSubtasksKeepTheirMeaning(t *testing.T) {
	sp := patched(t, zoo, "\x00\x03NEW\x00\x04PAID", "\x00\x04PAID\x00\x03NEW")
	want := rowsOf(t, sp)
	if bytes.Equal(want, rowsOf(t, fixture(t, zoo))) {
		t.Fatal("reordering one subtask's enum has changed no row")
	}
	expectRows(t, want, rowsOf(t, rewrite(t, sp, savepoint.Parallelism("types", 1))), flinktest.Rules{Ignore: []string{"subtask"}})
}

func TestSubtasksWithDifferentKryoRegistrationsAreNotMerged(t *testing.T) {
	sp := patched(t, "1.20.1-zoo-hashmap-canonical", "Samples$Basket", "Samples$Bucket")
	expectRefusal(t, sp, "different serializers", savepoint.Parallelism("kryo", 1))
	rewrite(t, sp, savepoint.Compress()) // Each subtask keeps its own header.
}

// Flink 1.12 knows no other code for a RocksDB savepoint, and from 1.13 on the heap backend takes only the newer one.
func TestTheOldHandleCodeStaysUnlessAllIsConverted(t *testing.T) {
	sp := fixture(t, "1.12.7-zoo-rocksdb-canonical")
	for want, edit := range map[metadata.KeyedCode]savepoint.Edit{
		metadata.KeyGroupsV1: savepoint.DropState("primitives", "list"), metadata.KeyGroupsSavepoint: savepoint.Canonical(),
	} {
		for _, op := range metadataOf(t, rewrite(t, sp, edit)).Operators {
			for _, subtask := range op.Subtasks {
				if h := subtask.ManagedKeyed; h != nil && h.Code != want {
					t.Errorf("a handle has code %d, want %d", h.Code, want)
				}
			}
		}
	}
}

func TestForStIsConvertedOnlyOnRequest(t *testing.T) {
	for _, name := range []string{"2.3.0-churn-forst-incremental", "2.3.0-async-forst-incremental"} {
		expectRefusal(t, fixture(t, name), "--canonical", savepoint.MaxParallelism("", 256))
	}
	rewrite(t, fixture(t, "2.3.0-churn-rocksdb-incremental-rescaled"), savepoint.MaxParallelism("", 512))
}

func TestAnAddedOperatorTakesTheSnapshotsFormat(t *testing.T) {
	other := fixture(t, "1.20.1-churn-rocksdb-checkpoint-heap-timers")
	churn, err := other.Operator("churn")
	must.Succeed(t, err)
	out := rewrite(t, fixture(t, demo), savepoint.AddOperator(churn, ""))
	want, _ := dump(t, other, savepoint.Query{Operator: "churn"})
	expectRows(t, append(want, rowsOf(t, fixture(t, demo))...), rowsOf(t, out), flinktest.Rules{})
	if slices.ContainsFunc(headers(t, out, savepoint.SlotKeyed), func(h savepoint.Header) bool { return h.Layout != savepoint.LayoutCanonical }) {
		t.Error("a job on the heap could not restore the added operator")
	}
}

func BenchmarkRewrite(b *testing.B) {
	sp, err := savepoint.Open(b.Context(), flinktest.BenchmarkSnapshot(b), nil)
	must.Succeed(b, err)
	for name, edit := range map[string]savepoint.Edit{"max-parallelism": savepoint.MaxParallelism("", 1024), "compress": savepoint.Compress()} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(sp.Bytes())
			b.ReportAllocs()
			for b.Loop() {
				dest := b.TempDir()
				_, err := sp.Rewrite(b.Context(), dest, edit)
				must.Succeed(b, err)
				must.Succeed(b, os.RemoveAll(dest))
			}
		})
	}
}
