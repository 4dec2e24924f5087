package layout

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stateinspect/stateinspect/internal/metadata"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
)

// changeRouter finds the key group and the state of each change.
type changeRouter struct {
	source *changelogSource
	visit  func(keyGroup, state int, op changeOp, body []byte) error
	byID   map[uint16]int // a restored job gives out the IDs afresh
	reader wire.Reader
}

func (s *changeRouter) add(keyGroup int, change []byte) error {
	if keyGroup == metadata.MetaKeyGroup {
		d, ok := s.source.declarations[string(change)]
		if !ok {
			return errors.New("a state is declared in the middle of a change set")
		}
		s.byID[d.id] = d.state
		return nil
	}
	op, id, body, ok := splitChange(change)
	if !ok || keyGroup < 0 || keyGroup >= s.source.maxParallelism {
		return fmt.Errorf("a change of %d bytes in key group %d is not possible", len(change), keyGroup)
	}
	state, ok := s.byID[id]
	switch {
	case !ok:
		return fmt.Errorf("a change is to state number %d, which the log has not declared", id)
	case !s.source.Groups.Contains(keyGroup): // Since a rescale, it is another subtask's.
		return nil
	case s.source.States[state].Kind == KindTimer && op == opAddElement:
		return s.addTimers(keyGroup, state, body)
	}
	return s.visit(keyGroup, state, op, body)
}

func splitChange(change []byte) (op changeOp, stateID uint16, body []byte, ok bool) {
	if len(change) < 3 {
		return 0, 0, nil, false
	}
	return changeOp(change[0]), binary.BigEndian.Uint16(change[1:]), change[3:], true
}

// addTimers passes on each timer on its own. Flink logs a bulk of them under whichever key was current.
func (s *changeRouter) addTimers(keyGroup, state int, body []byte) error {
	r, timers := &s.reader, s.source.States[state]
	r.Reset(body)
	count := r.Count(8)
	if count == 1 {
		return s.visit(keyGroup, state, opAddElement, r.Rest())
	}
	hasher := serde.HasherOf(timers.Key)
	if hasher == nil && count > 0 {
		return fmt.Errorf("the key groups of %d timers that were added at once are not known: %w", count, errors.ErrUnsupported)
	}
	for ; count > 0 && !r.Failed(); count-- {
		r.Pin()
		r.Skip(8)
		keyGroup = keygroup.Of(hasher.HashCode(r), s.source.maxParallelism)
		timers.Namespace.Decode(r, nil)
		if timer := r.Unpin(); !r.Failed() && s.source.Groups.Contains(keyGroup) {
			if err := s.visit(keyGroup, state, opAddElement, timer); err != nil {
				return err
			}
		}
	}
	r.ExpectEnd()
	return r.Err()
}
