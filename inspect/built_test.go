package inspect_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
	"github.com/stateinspect/stateinspect/savepoint"
)

// Snapshots that are built here, with lists, maps and values that outgrow the readers' windows.

// builtKey has what the churn job keeps under one key: a list of numbers, and a map from numbers to text.
// Its value is the length of the list.
type builtKey struct {
	name          string
	list, entries []builtRow
}

type builtRow struct {
	number     int32
	text       string // empty for null
	lastAccess int64
}

// builder writes its keys into the first key group of a case's operator.
type builder struct {
	heap, ttl bool
	base      string
	header    []byte
	states    []*savepoint.State
}

func newBuilder(t *testing.T, heap, ttl bool) *builder {
	t.Helper()
	sp := openCase(t, "2.1.0-churn-hashmap-canonical")
	if ttl {
		dir := filepath.Join(t.TempDir(), "ttl")
		must.Get(sp.Rewrite(t.Context(), dir, savepoint.AddTTL("churn", "list", time.UnixMilli(1)), savepoint.AddTTL("churn", "map", time.UnixMilli(1))))(t)
		sp = open(t, dir, nil)
	}
	b := &builder{heap: heap, ttl: ttl, base: sp.MetadataFile}
	keyed := storedOperator(b.parse(t), "churn").Subtasks[0].ManagedKeyed
	if b.header = keyed.Stream.Data; b.header == nil {
		b.header = must.Get(os.ReadFile(filepath.Join(filepath.Dir(b.base), keyed.Stream.Path)))(t)
	}
	b.header = b.header[:keyed.Offsets[slices.IndexFunc(keyed.Offsets, func(offset int64) bool { return offset > 0 })]]
	handles := must.Get(sp.Operator("churn"))(t).Handles
	b.states = must.Get(handles[slices.IndexFunc(handles, (*savepoint.Handle).Keyed)].Header(t.Context()))(t).States
	return b
}

func (b *builder) parse(t *testing.T) *metadata.Snapshot {
	t.Helper()
	return must.Get(metadata.Parse(wire.NewReader(must.Get(os.ReadFile(b.base))(t))))(t)
}

// build lets damage, if not nil, change the key group's bytes.
func (b *builder) build(t *testing.T, keys []builtKey, damage func([]byte)) *savepoint.Savepoint {
	t.Helper()
	w := &wire.Writer{Buf: bytes.Clone(b.header)}
	snapshot, dir := b.parse(t), t.TempDir()
	op := storedOperator(snapshot, "churn")
	keyed := &metadata.Keyed{Code: metadata.KeyGroupsSavepoint, Range: keygroup.Range{}, Offsets: []int64{int64(len(w.Buf))}}
	if b.heap {
		keyed.Code = metadata.KeyGroupsV1
		b.writeHeap(w, keys)
	} else {
		b.writeCanonical(w, keys)
	}
	if damage != nil {
		damage(w.Buf[len(b.header):])
	}
	keyed.Stream = &metadata.Stream{Code: metadata.StreamRelative, Path: "keyed", Size: int64(len(w.Buf))}
	op.Subtasks, snapshot.Operators = []*metadata.Subtask{{ManagedKeyed: keyed}}, []*metadata.Operator{op}
	var stored bytes.Buffer
	must.Succeed(t, snapshot.Write(&stored, nil))
	must.Succeed(t, cmp.Or(os.WriteFile(filepath.Join(dir, "keyed"), w.Buf, 0o600), os.WriteFile(filepath.Join(dir, "_metadata"), stored.Bytes(), 0o600)))
	return open(t, dir, nil)
}

func writeText(w *wire.Writer, text string) {
	w.Uvarint(uint64(len(text) + 1))
	w.Bytes([]byte(text))
}

func (b *builder) writeElement(w *wire.Writer, row builtRow) {
	if b.ttl {
		w.I64(row.lastAccess)
	}
	w.I32(row.number)
}

func (b *builder) writeMapValue(w *wire.Writer, row builtRow) {
	if w.Bool(row.text == ""); row.text == "" {
		return
	}
	if b.ttl {
		w.I64(row.lastAccess)
	}
	writeText(w, row.text)
}

func (b *builder) writeHeap(w *wire.Writer, keys []builtKey) {
	w.I32(0)
	for id, state := range b.states {
		if w.U16(uint16(id)); state.Name != "list" && state.Name != "map" && state.Name != "value" {
			w.Count(0)
			continue
		}
		w.Count(len(keys))
		for _, key := range keys {
			w.U8(0)
			if writeText(w, key.name); state.Name == "value" {
				w.I64(int64(len(key.list)))
				continue
			}
			if state.Name == "list" {
				w.Count(len(key.list))
				for _, row := range key.list {
					b.writeElement(w, row)
				}
				continue
			}
			w.Count(len(key.entries))
			for _, row := range key.entries {
				w.I32(row.number)
				b.writeMapValue(w, row)
			}
		}
	}
}

func (b *builder) writeCanonical(w *wire.Writer, keys []builtKey) {
	for id, state := range b.states {
		last := 0
		entry := func(key builtKey, mapKey, value []byte) {
			if last == 0 {
				w.U16(uint16(id))
			}
			composite := &wire.Writer{Buf: []byte{0}}
			writeText(composite, key.name)
			last = len(w.Buf) + 4
			w.Framed(append(append(composite.Buf, 0), mapKey...))
			w.Framed(value)
		}
		for _, key := range keys {
			var mapKey, value wire.Writer
			if state.Name == "value" {
				value.I64(int64(len(key.list)))
				entry(key, nil, value.Buf)
			}
			for i := 0; state.Name == "list" && i < len(key.list); i++ {
				if b.writeElement(&value, key.list[i]); i < len(key.list)-1 {
					value.U8(',')
				} else {
					entry(key, nil, value.Buf)
				}
			}
			for i := 0; state.Name == "map" && i < len(key.entries); i++ {
				mapKey.Reset()
				value.Reset()
				mapKey.I32(key.entries[i].number)
				b.writeMapValue(&value, key.entries[i])
				entry(key, mapKey.Buf, value.Buf)
			}
		}
		if last > 0 {
			w.Buf[last] |= 0x80
		}
	}
	w.U16(0xffff)
}

// randomKeys has many small keys, one with a long list and map, and one with large values.
func randomKeys(random *rand.Rand) []builtKey {
	rows := func(n, longest int) (made []builtRow) {
		for i := range n {
			made = append(made, builtRow{number: int32(i), text: strings.Repeat(string(rune('a'+random.IntN(26))), random.IntN(longest)), lastAccess: 1})
		}
		return made
	}
	large := rows(4, 2)
	for i, size := range []int{300 << 10, 1100 << 10, 1100 << 10} {
		large[i].text = strings.Repeat("x", size)
	}
	keys := []builtKey{{"long", rows(20_000, 1), rows(9_000, 40)}, {"large", nil, large}}
	for i := range 200 {
		keys = append(keys, builtKey{fmt.Sprint(strings.Repeat("k", i%24), i), rows(random.IntN(8), 1), rows(random.IntN(12), 40)})
	}
	random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return keys
}

// laterKeys changes, touches, adds, removes and reorders rows and keys, singly and in bursts.
func laterKeys(random *rand.Rand, keys []builtKey) (later []builtKey) {
	fresh := int32(1 << 20)
	edit := func(rows []builtRow) []builtRow {
		rows = slices.Clone(rows)
		for range random.IntN(3 + len(rows)/1000) {
			at := random.IntN(len(rows) + 1)
			burst := min(len(rows)-at, 1<<random.IntN(12))
			switch kind := random.IntN(6); {
			case kind == 0 || burst == 0:
				for range max(burst, 1) {
					fresh++
					rows = slices.Insert(rows, at, builtRow{number: fresh, text: "new"})
				}
			case kind == 1:
				rows = slices.Delete(rows, at, at+burst)
			case kind == 2:
				slices.Reverse(rows[at : at+burst])
			case kind == 3:
				rows[at].lastAccess++
			case kind == 4 && rows[at].text != "":
				rows[at].text = rows[at].text[1:] + "!"
			default:
				rows[at].text += "grown"
			}
		}
		return rows
	}
	for i, key := range keys {
		switch random.IntN(30) {
		case 0:
			later = append(later, key, builtKey{fmt.Sprint("added", i), key.list[:len(key.list)%9], key.entries[:len(key.entries)%9]})
		case 1:
		case 2:
			later = slices.Insert(later, random.IntN(len(later)+1), key)
		default:
			later = append(later, builtKey{key.name, edit(key.list), edit(key.entries)})
		}
	}
	return later
}
