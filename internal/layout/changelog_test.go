package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// The fixtures prove the log's format and the common changes against Flink. These tests reach the
// orders of changes that a short job does not.

// byteState has keys, namespaces, map keys and values of one byte each.
func byteState(t testing.TB, kind Kind) *State {
	t.Helper()
	snapshot, err := keyCandidate{serializer: "Byte"}.snapshot(serde.Options{})
	if err != nil {
		t.Fatal(err)
	}
	b := snapshot.Type
	return &State{Name: kind.String(), Kind: kind, Key: b, Namespace: b, MapKey: b, Value: b, Stored: b}
}

// listedBase is a base that yields the given entries and faults.
type listedBase struct {
	Source
	entries []Entry
	fault   *Fault // comes last
}

func (b listedBase) Scan(_ context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for _, e := range b.entries {
			if request.Groups.Contains(e.KeyGroup) && !yield(&e, nil) {
				return
			}
		}
		if b.fault != nil {
			yield(nil, b.fault)
		}
	}
}

var testGroups = keygroup.Range{First: 0, Last: 3}

// testChangelog has one state, whose ID is 0. A key's byte is also its key group.
func testChangelog(state *State, base listedBase, changes ...[]byte) *changelogSource {
	log := inlineLog{{KeyGroup: metadata.MetaKeyGroup}}
	for _, change := range changes {
		log = append(log, metadata.Change{KeyGroup: int(change[3]), Data: change})
	}
	return &changelogSource{
		recent:         new(recentSpools),
		Description:    Description{Groups: testGroups, States: []*State{state}, Key: &serde.Snapshot{}},
		maxParallelism: testGroups.Len(), bases: []Source{base}, logs: []changeLog{log},
		declarations: map[string]*declaration{"": {}},
	}
}

func logged(op changeOp, key, namespace byte, payload ...byte) []byte {
	return append([]byte{byte(op), 0, 0, key, namespace}, payload...)
}

func counted(n int, items ...byte) []byte { return append([]byte{0, 0, 0, byte(n)}, items...) }

func describeEntry(e *Entry) string {
	return fmt.Sprintf("%x/%x %x[%d]=%x", e.Key, e.Namespace, e.MapKey, e.Index, e.Value)
}

func replayed(t *testing.T, c *changelogSource) (rows []string, faults []error) {
	t.Helper()
	runs, group := map[string]uint64{}, 0
	for e, err := range c.Scan(t.Context(), Request{Groups: testGroups}) {
		if err != nil {
			faults = append(faults, err)
			continue
		}
		if e.KeyGroup < group {
			t.Errorf("%s comes after key group %d", describeEntry(e), group)
		}
		group = e.KeyGroup
		id := string(e.Key) + string(e.Namespace)
		if run, seen := runs[id]; seen && run != e.Run || !seen && slices.Contains(slices.Collect(maps.Values(runs)), e.Run) {
			t.Errorf("%s is in the wrong run", describeEntry(e))
		}
		runs[id], rows = e.Run, append(rows, describeEntry(e))
	}
	slices.Sort(rows)
	return rows, faults
}

// model holds lists, or maps as lists of map keys and values in turn, by key and namespace.
type model map[[2]byte][]byte

func (m model) entries(state *State) (entries []Entry) {
	for run, id := range slices.SortedFunc(maps.Keys(m), func(a, b [2]byte) int { return slices.Compare(a[:], b[:]) }) {
		e := Entry{State: state, KeyGroup: int(id[0]), Key: id[:1], Namespace: id[1:], Run: uint64(run + 1)}
		for items := slices.Clone(m[id]); len(items) > 0; items = items[1:] {
			if state.Kind == KindMap {
				e.MapKey, items = items[:1], items[1:]
			}
			e.Value = items[:1]
			if entries = append(entries, e); state.Kind == KindList {
				e.Index++
			}
		}
	}
	return entries
}

func (m model) changeList(random *rand.Rand, id [2]byte) []byte {
	a, b := byte(random.IntN(256)), byte(random.IntN(256))
	switch random.IntN(5) {
	case 0:
		m[id] = []byte{a, b}
		return logged(opSet, id[0], id[1], counted(2, a, b)...)
	case 1:
		m[id] = append(m[id], a, b)
		return logged(opAddAll, id[0], id[1], counted(2, a, b)...)
	case 2:
		var moved []byte
		for _, source := range [][2]byte{{id[0], a % 4}, {id[0], b % 4}} {
			moved, m[source] = append(moved, m[source]...), nil
		}
		m[id] = append(m[id], moved...)
		return logged(opMergeNamespaces, id[0], id[1], append([]byte{id[1]}, counted(2, a%4, b%4)...)...)
	}
	m[id] = append(m[id], a)
	return logged(opAddElement, id[0], id[1], a)
}

func (m model) changeMap(random *rand.Rand, id [2]byte) []byte {
	key, value := byte(random.IntN(4)), byte(4+random.IntN(200))
	if i := slices.Index(m[id], key); i >= 0 {
		m[id] = slices.Delete(m[id], i, i+2)
	}
	if random.IntN(3) == 0 {
		return logged(opRemoveElement, id[0], id[1], key)
	}
	if m[id] = append(m[id], key, value); random.IntN(2) == 0 {
		return logged(opAddAll, id[0], id[1], counted(1, key, 0, value)...)
	}
	return logged(opPutElement, id[0], id[1], key, value)
}

func (m model) change(random *rand.Rand, kind Kind, n int) (changes [][]byte) {
	for range n {
		switch id := [2]byte{byte(random.IntN(4)), byte(random.IntN(4))}; {
		case random.IntN(8) == 0:
			m[id], changes = nil, append(changes, logged(opClear, id[0], id[1]))
		case kind == KindList:
			changes = append(changes, m.changeList(random, id))
		default:
			changes = append(changes, m.changeMap(random, id))
		}
	}
	return changes
}

func TestChangelogReplayMatchesApplyingChangesInOrder(t *testing.T) {
	for _, kind := range []Kind{KindList, KindMap} {
		state := byteState(t, kind)
		for seed := range uint64(200) {
			random, m := rand.New(rand.NewPCG(seed, 0)), model{}
			m.change(random, kind, 40)
			base := listedBase{entries: m.entries(state)}
			got, faults := replayed(t, testChangelog(state, base, m.change(random, kind, random.IntN(40))...))
			var want []string
			for _, e := range m.entries(state) {
				want = append(want, describeEntry(&e))
			}
			slices.Sort(want)
			if diff := cmp.Diff(want, got); diff != "" || faults != nil {
				t.Fatalf("%s, seed %d: %v\n%s", kind, seed, faults, diff)
			}
		}
	}
}

func TestChangelogNeverShowsWhatItCannotReplay(t *testing.T) {
	reducing, list, opaqueList, opaqueKey := byteState(t, KindReducing), byteState(t, KindList), byteState(t, KindList), byteState(t, KindValue)
	opaqueList.Stored = serde.Opaque("Custom", serde.Variable)
	opaqueKey.Key = opaqueList.Stored
	merge := logged(opMergeNamespaces, 1, 0, append([]byte{0}, counted(1, 1)...)...)
	hidden := &Fault{State: list, KeyGroup: 1, Offset: -1, Err: &HiddenError{Entries: 1}}

	for _, test := range []struct {
		name      string
		state     *State
		base      model
		baseFault *Fault
		changes   [][]byte
		want      []string
		fault     string
	}{
		{
			name: "one accumulator moves", state: reducing, base: model{{1, 1}: {7}},
			changes: [][]byte{merge}, want: []string{"01/00 [0]=07"},
		},
		{
			name: "two accumulators merge", state: reducing, base: model{{1, 0}: {6}, {1, 1}: {7}, {2, 0}: {8}},
			changes: [][]byte{merge}, want: []string{"02/00 [0]=08"}, fault: "the job's own function",
		},
		{
			name: "their result is logged", state: reducing, base: model{{1, 0}: {6}, {1, 1}: {7}},
			changes: [][]byte{merge, logged(opSetInternal, 1, 0, 13)}, want: []string{"01/00 [0]=0d"},
		},
		{
			name: "one opaque element", state: opaqueList, base: model{{1, 0}: {6}},
			changes: [][]byte{logged(opAddElement, 1, 0, 7, 7)}, want: []string{"01/00 [0]=06", "01/00 [1]=0707"},
		},
		{
			name: "several opaque elements", state: opaqueList, base: model{{1, 0}: {6}},
			changes: [][]byte{logged(opAddAll, 1, 0, counted(2, 7, 8)...)}, fault: "elements that only the job's classes",
		},
		{
			name: "an opaque key", state: opaqueKey, base: model{{1, 0}: {6}, {2, 0}: {8}},
			changes: [][]byte{logged(opClear, 1, 0)}, want: []string{"02/00 [0]=08"}, fault: "a key or namespace",
		},
		{
			name: "an operation of another kind", state: list, base: model{{1, 0}: {6}},
			changes: [][]byte{logged(opRemoveElement, 1, 0, 6)}, fault: "does not apply to list state",
		},
		{
			name: "a gap in the base", state: list, base: model{{0, 0}: {6}}, baseFault: hidden,
			changes: [][]byte{logged(opAddElement, 0, 0, 7), logged(opAddElement, 1, 0, 8)},
			want:    []string{"00/00 [0]=06", "00/00 [1]=07"}, fault: "hides 1 of its state's entries",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			base := listedBase{entries: test.base.entries(test.state), fault: test.baseFault}
			got, faults := replayed(t, testChangelog(test.state, base, test.changes...))
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
			if err := errors.Join(faults...); (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
				t.Errorf("got the faults %v, want %q", err, test.fault)
			}
		})
	}
}

func TestChangeSpoolKeepsOrderOnDisk(t *testing.T) {
	spool := newChangeSpool(testGroups, 100)
	want := map[int][]string{}
	for i := range 500 {
		group, body := i*i%testGroups.Len(), fmt.Sprint(i)
		want[group] = append(want[group], body)
		if err := spool.add(group, 0, opSet, []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	got := map[int][]string{}
	for group := range testGroups.Len() {
		if err := spool.each(group, func(_ int, _ changeOp, body []byte) { got[group] = append(got[group], string(body)) }); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || spool.fileSize == 0 || spool.memory > 100 {
		t.Errorf("%d bytes on disk and %d in memory\n%s", spool.fileSize, spool.memory, diff)
	}
}

func FuzzChangelog(f *testing.F) {
	kinds := []Kind{KindValue, KindList, KindMap, KindAggregating, KindTimer}
	for i, kind := range kinds {
		changes := model{}.change(rand.New(rand.NewPCG(1, 1)), kind, 8)
		var file wire.Writer
		file.Bool(false)
		file.Count(1)
		file.Count(len(changes))
		file.Count(1)
		for _, change := range changes {
			file.Framed(change)
		}
		f.Add(byte(i), file.Buf)
	}
	f.Fuzz(func(t *testing.T, kind byte, file []byte) {
		state := byteState(t, kinds[int(kind)%len(kinds)])
		c := testChangelog(state, listedBase{entries: model{{1, 0}: {2, 3}}.entries(state)})
		c.logs = append(c.logs, &logFile{blob: storage.InMemory("log", file), offsets: []int64{0}})
		for e, err := range c.Scan(t.Context(), Request{Groups: testGroups}) {
			if err == nil && (e.State != state || !testGroups.Contains(e.KeyGroup)) {
				t.Errorf("an entry of another state or key group: %+v", e)
			}
		}
		if info, _, err := parseDeclaration(file, serde.Options{}); err == nil && info.Snapshot(RoleValue) == nil {
			t.Error("a declaration without a serializer was accepted")
		}
	})
}

func TestLogFileReadsOnlyItsOwnChangeSets(t *testing.T) {
	var sets wire.Writer
	var offsets []int64
	for _, text := range []string{"another subtask's", "first", strings.Repeat("another's", 20_000), "second"} {
		offsets = append(offsets, int64(len(sets.Buf)))
		sets.Bytes(slices.Concat(counted(1), counted(1), counted(0)))
		sets.Framed([]byte(text))
	}
	compressed := bytes.NewBuffer([]byte{1})
	frames := snappy.NewBufferedWriter(compressed)
	if _, err := frames.Write(sets.Buf); err != nil || frames.Close() != nil {
		t.Fatal("cannot compress: ", err)
	}
	for _, file := range [][]byte{append([]byte{0}, sets.Buf...), compressed.Bytes()} {
		log := &logFile{blob: storage.InMemory("log", file), offsets: []int64{offsets[1], offsets[3]}}
		var got []string
		err := log.read(t.Context(), allChanges, func(_ int, change []byte) error {
			got = append(got, string(change))
			return nil
		})
		if err != nil || !slices.Equal(got, []string{"first", "second"}) {
			t.Errorf("compression %d: got %.20q, %v", file[0], got, err)
		}
	}
}

type countedLog struct {
	changeLog
	reads *int
}

func (l countedLog) read(ctx context.Context, which changeFilter, visit changeVisitor) error {
	*l.reads++
	return l.changeLog.read(ctx, which, visit)
}

func TestScansOfOneHandleReadItsLogOnce(t *testing.T) {
	c, reads := testChangelog(byteState(t, KindValue), listedBase{}, logged(opSet, 1, 0, 7)), 0
	c.logs[0] = countedLog{c.logs[0], &reads}
	for range 3 {
		if rows, faults := replayed(t, c); len(rows) != 1 || faults != nil {
			t.Fatalf("got %q and %v", rows, faults)
		}
		runtime.GC()
	}
	if reads != 1 {
		t.Errorf("the log was read %d times", reads)
	}
}
