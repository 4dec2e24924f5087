package rewrite

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/spill"
)

// stash holds the elements of operator state between their edits and their new handles.
type stash struct {
	spill.Buffer
	op   *operator
	task *task
	// maps has the different broadcast states. Every subtask has its own copy, and they are mostly equal.
	maps map[[sha256.Size]byte]elements
}

// elements lie back to back in a stash. A broadcast state is one element.
type elements struct {
	// borders has the start of each, and the end of the last.
	borders []int64
	// count, unless nil, comes before the pairs of a broadcast state.
	count []byte
}

func (e elements) len() int { return max(len(e.borders)-1, 0) }

func (e elements) slice(first, n int) elements {
	if n == 0 {
		return elements{}
	}
	return elements{e.borders[first : first+n+1], e.count}
}

// load adds one subtask's elements of a state, with every edit made.
func (s *stash) load(h *handle, state *layout.State, in input) (loaded elements, err error) {
	op, start := s.op, s.Size()
	rows := &listRows{lane: op.newLane(s.task, h, state, in), op: op, task: s.task, handle: h, stored: state}
	if rows.isPlain() && !op.importsInto(rows.place()) {
		loaded, err = s.addStored(h, state)
	} else {
		loaded, err = s.addRows(rows)
	}
	if edit := op.States[state.Name]; err == nil && edit != nil && len(edit.Lists) > 0 {
		if loaded, err = s.replace(loaded, h.Subtask, edit); err != nil {
			err = fmt.Errorf("%s, subtask %d: %w", op.at(state.Name), h.Subtask, err)
		}
	}
	if err != nil || state.Kind != layout.KindBroadcast || !op.rescales() {
		return loaded, err
	}
	hash := sha256.New()
	hash.Write(loaded.count)
	err = s.CopyTo(hash, start, s.Size())
	sum := [sha256.Size]byte(hash.Sum(nil))
	if _, known := s.maps[sum]; known {
		s.Truncate(start)
	} else {
		s.maps[sum] = loaded
	}
	return s.maps[sum], err
}

func (s *stash) addStored(h *handle, state *layout.State) (elements, error) {
	borders, err := layout.CopyElements(s.task.ctx, h.source, state, s)
	if errors.Is(err, layout.ErrUnsplit) {
		err = fmt.Errorf("%s: Flink 1.18.1 stored wrong offsets for it, and %w", s.op.at(state.Name), err)
	} else if _, unread := errors.AsType[*layout.Fault](err); unread {
		err = h.Explain(s.task.ctx, err)
	}
	return elements{borders: borders}, err
}

func (s *stash) addRows(rows *listRows) (elements, error) {
	borders, pairs, isMap := []int64{s.Size()}, uint32(0), rows.stored.Kind == layout.KindBroadcast
	err := rows.each(func(e *layout.Entry) error {
		if _, err := s.Write(e.MapKey); err != nil {
			return err
		}
		_, err := s.Write(e.Value)
		if pairs++; !isMap {
			borders = append(borders, s.Size())
		}
		return err
	})
	if isMap {
		return elements{append(borders, s.Size()), binary.BigEndian.AppendUint32(nil, pairs)}, err
	}
	return elements{borders: borders}, err
}

// replace passes the stash's last list through the edits that take it whole.
func (s *stash) replace(last elements, subtask int, edit *StateEdit) (_ elements, err error) {
	list := make([][]byte, last.len())
	for i := range list {
		list[i] = make([]byte, last.borders[i+1]-last.borders[i])
		if _, err := s.ReadAt(list[i], last.borders[i]); err != nil {
			return elements{}, err
		}
	}
	for _, change := range edit.Lists {
		if list, err = change(subtask, list); err != nil {
			return elements{}, err
		}
	}
	s.Truncate(last.borders[0])
	borders := last.borders[:1]
	for _, element := range list {
		if _, err := s.Write(element); err != nil {
			return elements{}, err
		}
		borders = append(borders, s.Size())
	}
	return elements{borders: borders}, nil
}

// copyOut writes elements, and appends where each starts in out.
func (s *stash) copyOut(out *output, offsets []int64, e elements) ([]int64, error) {
	if e.len() == 0 {
		return offsets, nil
	}
	for _, start := range e.borders[:e.len()] {
		offsets = append(offsets, out.Size()+start-e.borders[0])
	}
	if _, err := out.Write(e.count); err != nil {
		return nil, err
	}
	return offsets, s.CopyTo(out, e.borders[0], e.borders[e.len()])
}
