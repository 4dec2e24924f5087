package inspect

import (
	"errors"
	"sync"

	"github.com/stateinspect/stateinspect/savepoint"
)

// hiddenRows remembers where one side of a unit has rows out of reach. A row there that only the other side shows may well be in both.
type hiddenRows struct {
	aligned bool
	mu      sync.Mutex
	places  map[hiddenPlace]bool
	errors  map[string]error // by place, since a source may be read twice
}

type hiddenPlace struct {
	state    string // empty for the timers of a raw keyed handle
	keyGroup int
}

func (h *hiddenRows) place(state string, keyGroup int) hiddenPlace {
	if !h.aligned {
		keyGroup = 0
	}
	return hiddenPlace{state, keyGroup}
}

func (h *hiddenRows) absorb(err error) error {
	failure, ok := errors.AsType[*savepoint.ReadError](err)
	if !ok || failure.Hidden == nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.places == nil {
		h.places, h.errors = map[hiddenPlace]bool{}, map[string]error{}
	}
	h.errors[failure.Where()] = err
	for _, state := range append([]string{failure.State}, failure.Hidden.States...) {
		h.places[h.place(state, failure.KeyGroup)] = true
	}
	return nil
}

// mayHold is for use once the side has been read.
func (h *hiddenRows) mayHold(pair *statePair, keyGroup uint16) bool {
	return h.places != nil && (h.places[h.place(pair.State, int(keyGroup))] || pair.Kind == savepoint.KindTimer && h.places[h.place("", int(keyGroup))])
}
