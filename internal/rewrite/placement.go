package rewrite

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/stateinspect/stateinspect/internal/keyhash"
	"github.com/stateinspect/stateinspect/internal/layout"
	"github.com/stateinspect/stateinspect/internal/serde"
	"github.com/stateinspect/stateinspect/keygroup"
)

// placement is how an operator's keys find their new groups.
type placement struct {
	hash *keyhash.Hash
	// refusal says why there is no hash. Stored keys can do without if their groups only merge.
	refusal error
	// needed is false if only a row edit could move a key, which may never do so.
	needed bool
	key    serde.Type
}

func (op *operator) cannotPlaceKeys(err error) error {
	next := "Give the keys' hashCode with --key-hash"
	if op.KeyHash != nil {
		next = "Compare --key-hash with the hashCode of the key's class"
	}
	return fmt.Errorf("%s: cannot tell which key group a key belongs in: %w. In the wrong one it would restore, and be lost. %s", op.At, err, next)
}

func (op *operator) findPlacement(ctx context.Context, handles []*handle, s *schema) (*placement, error) {
	p := &placement{key: serde.AsKey(s.key.Type), needed: op.rehashes() || op.importsInto(keyedPlace)}
	stored := keyhash.Stored{Type: p.key, MaxParallelism: op.Stored.MaxParallelism, Keys: storedKeys(ctx, handles)}
	var err error
	if op.KeyHash != nil {
		p.hash, err = keyhash.Given(stored, op.KeyHash)
	} else {
		p.hash, err = keyhash.Find(stored)
	}
	refusal, refused := errors.AsType[*keyhash.Refusal](err)
	if !refused {
		return p, err
	}
	p.hash, p.refusal = nil, op.cannotPlaceKeys(err)
	// A group is the hash modulo the number of groups, so with a divisor of that it follows from the old group.
	groupsMerge := op.Stored.MaxParallelism%op.MaxParallelism == 0
	if op.importsInto(keyedPlace) || !refusal.NoKeys && (!groupsMerge || op.KeyHash != nil) {
		return nil, p.refusal
	}
	return p, nil
}

func storedKeys(ctx context.Context, handles []*handle) iter.Seq2[keyhash.Key, error] {
	return func(yield func(keyhash.Key, error) bool) {
		for _, h := range handles {
			var run uint64
			for e, err := range h.source.Scan(ctx, layout.Request{Groups: h.Groups, WholeLists: true, OmitLarge: true}) {
				if _, hidden := errors.AsType[*layout.HiddenError](err); hidden {
					continue // The rewrite refuses those itself, unless their state is dropped.
				} else if err != nil {
					yield(keyhash.Key{}, h.Explain(ctx, err))
					return
				}
				if e.Run != run && e.State.Kind.Keyed() && !yield(keyhash.Key{Bytes: e.Key, Group: e.KeyGroup}, nil) {
					return
				}
				run = e.Run
			}
		}
	}
}

// router places the keys of one task, and holds the hash to every stored key that it meets.
type router struct {
	*placement
	op       *operator
	task     *task
	hashCode keyhash.Func

	run   uint64 // of the last stored key, whose new group is group
	known bool
	group int
}

func (r *router) forget() {
	if r != nil {
		r.known = false
	}
}

// place finds the new group of a stored key.
func (r *router) place(e *layout.Entry) error {
	r.run, r.known, r.group = e.Run, true, e.KeyGroup%r.op.MaxParallelism
	if r.hash == nil {
		if r.op.Stored.MaxParallelism%r.op.MaxParallelism != 0 {
			return r.refusal
		}
		return nil
	}
	hash, err := r.hashCode(e.Key)
	if old := keygroup.Of(hash, r.op.Stored.MaxParallelism); err == nil && old != e.KeyGroup {
		err = keyhash.Misfit(r.hash, r.key, keyhash.Key{Bytes: e.Key, Group: e.KeyGroup}, old)
	}
	switch {
	case err == nil:
		r.group = keygroup.Of(hash, r.op.MaxParallelism)
	case r.needed:
		return r.op.cannotPlaceKeys(err)
	case r.task.Misfit == "":
		r.task.Misfit = err.Error()
	}
	return nil
}

func (r *router) ofNew(key []byte) (int, error) {
	if r.task.Moved = true; r.hash == nil {
		return 0, r.refusal
	}
	hash, err := r.hashCode(key)
	if err != nil {
		return 0, r.op.cannotPlaceKeys(err)
	}
	return keygroup.Of(hash, r.op.MaxParallelism), nil
}
