package savepoint

import (
	"fmt"

	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/savepoint/value"
)

func (s *State) appendJSONHead(dst []byte) []byte {
	dst = fmt.Appendf(dst, `{"operator":"%s"`, s.Operator.ID)
	if s.Kind != KindCoordinator {
		dst = value.AppendQuoted(append(dst, `,"state":`...), []byte(s.Name))
	}
	return fmt.Appendf(dst, `,"kind":"%s"`, s.Kind)
}

// jsonHead is the start of the JSON that the rows of a run share.
type jsonHead struct {
	text     []byte
	run      Run
	groupEnd int // where the part that depends on the key begins
}

// AppendJSON appends the row as one JSON object, without a newline. On an error it appends nothing.
func (r *Row) AppendJSON(dst []byte) ([]byte, error) { return r.StreamJSON(dst, nil) }

// StreamJSON is AppendJSON in flat memory. While it writes a large value it calls drain with the
// output so far, and goes on in the buffer that drain returns. After an error, what was drained is no whole row.
func (r *Row) StreamJSON(dst []byte, drain func([]byte) []byte) ([]byte, error) {
	if r.Run() != r.head.run {
		if err := r.writeHead(); err != nil {
			return dst, err
		}
	}
	e, out := r.entry, append(dst, r.head.text...)
	if e.MapKey != nil {
		r.tape.StartJSON(append(out, `,"map_key":`...))
		err := r.write(PartMapKey, e.State.MapKey, e.MapKey)
		if out = r.tape.FinishJSON(); err != nil {
			return dst, err
		}
	} else if r.HasIndex() {
		out = value.AppendInt(append(out, `,"index":`...), int64(r.Index))
	}
	if e.State.Kind == KindTimer {
		return append(value.AppendInt(append(out, `,"timestamp":`...), e.Timestamp), '}'), nil
	}
	out, err := r.appendPart(append(out, `,"value":`...), PartValue, drain)
	if err != nil {
		return dst, err
	}
	if millis, ok := r.LastAccess(); ok {
		out = value.AppendInt(append(out, `,"last_access":`...), millis)
	}
	return append(out, '}'), nil
}

func (r *Row) writeHead() (err error) {
	h, run := &r.head, r.Run()
	if h.run.state != run.state || h.run.subtask != run.subtask || h.run.keyGroup != run.keyGroup {
		if h.text = append(h.text[:0], r.State.jsonHead...); r.State.Kind != KindCoordinator {
			h.text = value.AppendInt(append(h.text, `,"subtask":`...), int64(r.Subtask))
		}
		if r.HasKeyGroup() {
			h.text = value.AppendInt(append(h.text, `,"key_group":`...), int64(r.KeyGroup))
		}
		h.groupEnd = len(h.text)
	}
	if h.text, h.run = h.text[:h.groupEnd], run; !r.State.Kind.Keyed() {
		return nil
	}
	h.text, err = r.appendPart(append(h.text, `,"key":`...), PartKey, nil)
	if typ, _ := r.part(PartNamespace); typ != nil && err == nil {
		h.text, err = r.appendPart(append(h.text, `,"namespace":`...), PartNamespace, nil)
	}
	if err != nil {
		h.run = Run{}
	}
	return err
}

func (r *Row) appendPart(dst []byte, p Part, drain func([]byte) []byte) ([]byte, error) {
	typ, data := r.part(p)
	r.tape.StartJSON(dst)
	if drain != nil && len(data) > value.DrainSize {
		// What has left cannot be taken back, so first see whether the value turns out opaque.
		r.reader.Reset(data)
		typ.Decode(&r.reader, nil)
		if r.tape.Drain(drain); r.reader.FailedWith(serde.ErrOpaque) {
			r.tape.Opaque(typ.Shape(), data)
			return r.tape.FinishJSON(), nil
		}
	}
	err := r.write(p, typ, data)
	return r.tape.FinishJSON(), err
}

// MarshalJSON implements [encoding/json.Marshaler].
func (r *Row) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil) }
