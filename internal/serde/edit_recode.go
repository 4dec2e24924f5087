package serde

import (
	"slices"
	"strings"
	"sync"

	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

// A Recoder reads one value of a type from bytes in memory, and writes it as another type stores it.
// It reports a failure through r, and is safe for concurrent use.
type Recoder func(r *wire.Reader, w *wire.Writer)

// Revision is a serializer snapshot after an edit, and the way there for the values of the old one.
type Revision struct {
	Snapshot *Snapshot

	// Each value of these types of the old snapshot is rewritten: whole, in one field, or in its subclass's name.
	whole      map[Type]Recoder
	fields     map[Type]*fieldEdit
	subclasses map[*pojo]map[string]string
}

// fieldEdit replaces the field at index, or with adds puts one in front of it.
type fieldEdit struct {
	index       int
	adds, drops bool
	initial     []byte  // of the added field; nil for null
	recode      Recoder // of the widened field
}

// Recoder returns nil if the values of typ, which lies within the old snapshot, keep their bytes.
// Otherwise it still copies every part of a value that the edit leaves alone.
func (rev *Revision) Recoder(typ Type) Recoder {
	if recode := rev.whole[typ]; recode != nil {
		return recode
	}
	switch t := typ.(type) {
	case *pojo:
		return rev.pojoRecoder(t)
	case *row:
		return rev.rowRecoder(t)
	case *tuple:
		return rev.sequenceRecoder(t, t.fields)
	case *TTL:
		return rev.sequenceRecoder(t, t.fields)
	case *record:
		return rev.sequenceRecoder(t, t.fields)
	case *List:
		return repeated(rev.Recoder(t.Elem))
	case *Map:
		return repeated(rev.sequenceRecoder(nil, []Type{t.Key, t.stored}))
	case *option:
		return behindNullFlag(&t.nullable, rev.Recoder(t.inner))
	case *nullable:
		return behindNullFlag(t, rev.Recoder(t.inner))
	case *choice:
		return rev.choiceRecoder(t)
	}
	return nil
}

func copyOf(typ Type) Recoder {
	return func(r *wire.Reader, w *wire.Writer) {
		ahead, start := r.Buffered(), r.Offset()
		if typ.Decode(r, nil); !r.Failed() {
			w.Bytes(ahead[:r.Offset()-start])
		}
	}
}

// ofEach returns a recoder for each type, or nil if they would all only copy.
func (rev *Revision) ofEach(types []Type, needed bool) []Recoder {
	recoders := make([]Recoder, len(types))
	for i, typ := range types {
		if recoders[i] = rev.Recoder(typ); recoders[i] == nil {
			recoders[i] = copyOf(typ)
		} else {
			needed = true
		}
	}
	if !needed {
		return nil
	}
	return recoders
}

// fieldCodec is one field of the old record, of the new one, or of both.
type fieldCodec struct {
	old, kept bool
	recode    Recoder
	initial   []byte
}

// fieldCodecs returns nil if no field changes.
func (rev *Revision) fieldCodecs(owner Type, fields []Type, needed bool) []fieldCodec {
	edit := rev.fields[owner]
	recoders := rev.ofEach(fields, needed || edit != nil)
	if recoders == nil {
		return nil
	}
	codecs := make([]fieldCodec, len(fields))
	for i, recode := range recoders {
		codecs[i] = fieldCodec{old: true, kept: true, recode: recode}
	}
	switch {
	case edit == nil:
	case edit.adds:
		codecs = slices.Insert(codecs, edit.index, fieldCodec{kept: true, initial: edit.initial})
	case edit.drops:
		codecs[edit.index].kept = false
	default:
		codecs[edit.index].recode = edit.recode
	}
	return codecs
}

// isNull tells whether the field is null in the new record. wasNull is asked only about an old field.
func (c *fieldCodec) isNull(wasNull func() bool) bool {
	if c.old {
		return wasNull()
	}
	return c.initial == nil
}

// run handles a field that is not null.
func (c *fieldCodec) run(r *wire.Reader, w *wire.Writer) {
	if !c.old {
		w.Bytes(c.initial)
		return
	}
	start := len(w.Buf)
	if c.recode(r, w); !c.kept {
		w.Buf = w.Buf[:start]
	}
}

func (rev *Revision) sequenceRecoder(owner Type, fields []Type) Recoder {
	codecs := rev.fieldCodecs(owner, fields, false)
	if codecs == nil {
		return nil
	}
	return func(r *wire.Reader, w *wire.Writer) {
		for i := range codecs {
			codecs[i].run(r, w)
		}
	}
}

func (rev *Revision) rowRecoder(ro *row) Recoder {
	codecs := rev.fieldCodecs(ro, ro.fields, false)
	if codecs == nil {
		return nil
	}
	bits := ro.kindBits
	for _, codec := range codecs {
		if codec.kept {
			bits++
		}
	}
	return func(r *wire.Reader, w *wire.Writer) {
		oldMask, kind := ro.readMask(r, make([]byte, 0, 64))
		mask, field, bit := len(w.Buf), -1, ro.kindBits
		if w.Bytes(make([]byte, (bits+7)/8)); kind != 0 {
			w.Buf[mask] = kind << 6
		}
		for i := range codecs {
			codec := &codecs[i]
			if !codec.isNull(func() bool { field++; return ro.isNull(oldMask, field) }) {
				codec.run(r, w)
			} else if codec.kept {
				w.Buf[mask+bit/8] |= 0x80 >> (bit % 8)
			}
			if codec.kept {
				bit++
			}
		}
	}
}

func (rev *Revision) pojoRecoder(p *pojo) Recoder {
	types := make([]Type, len(p.subclasses))
	for i, subclass := range p.subclasses {
		if types[i] = Opaque(subclass.class, Variable); subclass.pojo != nil {
			types[i] = subclass.pojo
		}
	}
	names := rev.subclasses[p]
	codecs := rev.fieldCodecs(p, p.bare, names != nil || rev.ofEach(types, false) != nil)
	if codecs == nil {
		return nil
	}
	subclasses := rev.ofEach(types, true)
	return func(r *wire.Reader, w *wire.Writer) {
		flag, subclass := r.U8(), -1
		switch w.U8(flag); flag {
		case pojoNull:
			return
		case pojoExactClass:
			recodePojoFields(codecs, r, w)
			return
		case pojoTaggedSubclass:
			subclass = int(r.U8())
			w.U8(byte(subclass))
		case pojoNamedSubclass:
			name := r.UTF()
			if subclass = p.findSubclass([]byte(name)); names[name] != "" {
				name = names[name]
			}
			if err := w.UTF(name); err != nil {
				r.Fail(err)
			}
		default:
			r.Failf("%#02x is not the flag byte of a POJO (%s)", flag, p.shape.Name)
		}
		if subclass < 0 || subclass >= len(subclasses) {
			r.Fail(ErrOpaque)
		} else {
			subclasses[subclass](r, w)
		}
	}
}

func recodePojoFields(codecs []fieldCodec, r *wire.Reader, w *wire.Writer) {
	for i := range codecs {
		null := codecs[i].isNull(r.Bool)
		if codecs[i].kept {
			w.Bool(null)
		}
		if !null {
			codecs[i].run(r, w)
		}
	}
}

func (rev *Revision) choiceRecoder(c *choice) Recoder {
	types := make([]Type, len(c.byTag))
	for tag, variant := range c.byTag {
		if types[tag] = Opaque(c.shape.Name, Variable); variant != nil {
			types[tag] = variant
		}
	}
	variants := rev.ofEach(types, false)
	if variants == nil {
		return nil
	}
	return func(r *wire.Reader, w *wire.Writer) {
		if tag := r.U8(); int(tag) < len(variants) {
			w.U8(tag)
			variants[tag](r, w)
		} else {
			r.Failf("%s has no variant number %d", c.shape.Name, tag)
		}
	}
}

func repeated(elem Recoder) Recoder {
	if elem == nil {
		return nil
	}
	return func(r *wire.Reader, w *wire.Writer) {
		n := r.Count(1)
		for w.Count(n); n > 0 && !r.Failed(); n-- {
			elem(r, w)
		}
	}
}

func behindNullFlag(n *nullable, inner Recoder) Recoder {
	if inner == nil {
		return nil
	}
	return func(r *wire.Reader, w *wire.Writer) {
		flag := r.Bool()
		if w.Bool(flag); flag == n.nullFlag {
			w.Bytes(r.Bytes(n.padding))
		} else {
			inner(r, w)
		}
	}
}

var tapes = sync.Pool{New: func() any { return new(value.Tape) }}

// byMeaning decodes each value, lets reshape change it, and encodes it again.
func byMeaning(from, to Type, reshape func(value.Value, *value.Tape) value.Value) Recoder {
	return func(r *wire.Reader, w *wire.Writer) {
		tape := tapes.Get().(*value.Tape)
		defer tapes.Put(tape)
		tape.Reset()
		mark := tape.Mark()
		if from.Decode(r, tape); r.Failed() {
			return
		}
		v := tape.Value(mark)
		if reshape != nil {
			v = reshape(v, tape)
		}
		if err := to.Encode(w, v); err != nil {
			r.Fail(err)
		}
	}
}

// Convert recodes the values of one type as another that holds the same data, such as an enum with its
// constants in another order. It returns nil if some bytes could be carried over without being understood.
func Convert(from, to Type) Recoder {
	if IsForeign(from) || IsForeign(to) {
		return nil
	}
	return byMeaning(from, to, nil)
}

// IsForeign reports whether some part of typ is stored by a serializer that we can at best read.
func IsForeign(typ Type) bool {
	return typ.Shape().Contains(func(s *value.Shape) bool {
		return s.Kind == value.Opaque || s.Kind == value.Union || IsKryo(s) || strings.Contains(s.Serializer, "JavaSerializer")
	})
}

// IsKryo reports whether a shape is that of a Kryo serializer.
func IsKryo(s *value.Shape) bool { return strings.HasSuffix(s.Serializer, ".KryoSerializerSnapshot") }

// EncodeOver writes v, which is a changed copy of the value in old. Where a POJO or a tuple has a field that cannot be
// encoded, such as a Kryo one, that field keeps its bytes if it is unchanged.
func EncodeOver(w *wire.Writer, typ Type, v value.Value, old []byte) error {
	start := len(w.Buf)
	err := EncodeWhole(w, typ, v)
	if err == nil {
		return nil
	}
	r := wire.NewReader(old)
	var rec *record
	switch t := typ.(type) {
	case *tuple:
		rec = &t.record
	case *nullable:
		if v.Kind() == value.Null || r.Bool() == t.nullFlag {
			return err
		}
		w.Bool(!t.nullFlag)
		return EncodeOver(w, t.inner, v, r.Rest())
	case *pojo:
		if r.U8() != pojoExactClass || v.Field(classField).Kind() != value.Missing {
			return err
		}
		w.U8(pojoExactClass)
		rec = &t.record
	default:
		return err
	}
	if err = rec.encodeOver(w, v, r); r.Failed() {
		err = &value.TypeError{Problem: "holds a part that only the job's classes could write"}
	}
	if err != nil {
		w.Buf = w.Buf[:start]
	}
	return err
}

func (rec *record) encodeOver(w *wire.Writer, v value.Value, r *wire.Reader) error {
	values, err := v.ToFields(nil, rec.shape)
	var tape value.Tape
	for i := 0; i < len(values) && err == nil; i++ {
		ahead, start, mark := r.Buffered(), r.Offset(), tape.Mark()
		if rec.fields[i].Decode(r, &tape); r.Failed() {
			break
		}
		if old := ahead[:r.Offset()-start]; tape.Value(mark).SameJSON(values[i]) {
			w.Bytes(old)
		} else {
			err = value.Within("."+rec.shape.Fields[i].Name, EncodeOver(w, rec.fields[i], values[i], old))
		}
	}
	return err
}

// Failing is the recoder of values that cannot be recoded.
func Failing(err error) Recoder { return func(r *wire.Reader, _ *wire.Writer) { r.Fail(err) } }
