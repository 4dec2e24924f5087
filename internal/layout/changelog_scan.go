package layout

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/stateinspect/stateinspect/keygroup"
)

// replayBatch is how many bytes of changes are replayed at once, unless one key group has more.
const replayBatch = 1 << 20

var errKeyNotStored = fmt.Errorf("a changelog stores the type of its keys only from its first materialization on "+
	"(within 10 minutes, by default), and these keys are not plainly strings or integers, so replaying it is %w", errUnsupportedHere)

// Scan replays the log a few key groups at a time. The base streams past the changes, so memory
// follows what the log has changed in those groups, and not the size of the state.
func (c *changelogSource) Scan(ctx context.Context, request Request) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		groups := request.Groups.Intersect(c.Groups)
		if groups.Len() == 0 || !slices.ContainsFunc(c.States, request.wants) {
			return
		}
		if c.Key == nil {
			yield(nil, &Fault{KeyGroup: -1, Offset: -1, Err: errKeyNotStored})
			return
		}
		spool, err := c.changes(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		replay := &replay{source: c, spool: spool, splitter: newSplitter(request, yield)}
		var size int64
		for batch := (keygroup.Range{First: groups.First, Last: groups.First}); batch.Last <= groups.Last; batch.Last++ {
			if size += spool.sizes[batch.Last-c.Groups.First]; size < replayBatch && batch.Last < groups.Last {
				continue
			}
			if replay.run(ctx, batch); replay.stopped {
				return
			}
			if request.Progress != nil {
				request.Progress(size)
			}
			batch.First, size = batch.Last+1, 0
		}
	}
}

type replay struct {
	splitter
	source  *changelogSource
	spool   *changeSpool
	stopped bool

	overlays map[string]*overlay
	// baseGaps holds the key groups in which some of the base could not be read; -1 stands for all.
	baseGaps map[int]bool

	// The base's current run of entries.
	baseRun   uint64
	skipping  bool
	current   *cell    // nil if the log has not changed it
	overlay   *overlay // of current
	passing   bool     // its base entries go straight to the consumer
	nextIndex int

	id    []byte // scratch
	parts []part // scratch
}

func (r *replay) emit() {
	if !r.stopped {
		r.stopped = !r.yield(&r.entry, nil)
	}
}

func (r *replay) report(state *State, keyGroup int, err error) {
	if !r.stopped {
		r.stopped = !r.yield(nil, &Fault{State: state, KeyGroup: keyGroup, Offset: -1, Err: err})
	}
}

func (r *replay) run(ctx context.Context, groups keygroup.Range) {
	if err := r.applyChanges(ctx, groups); err != nil {
		r.report(nil, groups.First, err)
		r.stopped = true
		return
	}
	r.baseGaps = map[int]bool{}
	for _, base := range r.source.bases {
		r.readBase(ctx, base, groups)
	}
	for _, state := range r.source.States {
		o := r.overlays[state.Name]
		if o == nil {
			continue
		}
		delete(r.overlays, state.Name)
		for _, keyGroup := range slices.Sorted(maps.Keys(o.unreadable)) {
			r.report(state, keyGroup, o.unreadable[keyGroup])
		}
		r.finishBelow(o, groups.Last+1)
	}
}

// finishBelow yields what is left of the cells in earlier key groups, so that a group's rows stay together.
func (r *replay) finishBelow(o *overlay, keyGroup int) {
	for ; len(o.cells) > 0 && o.cells[0].keyGroup < keyGroup && !r.stopped; o.cells = o.cells[1:] {
		if c := o.cells[0]; !c.done && o.unreadable[c.keyGroup] == nil && r.baseIsKnown(o, c) {
			r.entry.Run, r.nextIndex = r.entry.Run+1, 0
			r.finish(o, c)
		}
	}
}

func (r *replay) applyChanges(ctx context.Context, groups keygroup.Range) error {
	a := applier{overlays: map[string]*overlay{}, onlyKey: r.request.Key}
	r.overlays = a.overlays
	for keyGroup := groups.First; keyGroup <= groups.Last; keyGroup++ {
		err := r.spool.each(keyGroup, func(index int, op changeOp, body []byte) {
			if state := r.source.States[index]; r.request.wants(state) {
				a.apply(state, keyGroup, op, body)
			}
		})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) readBase(ctx context.Context, base Source, groups keygroup.Range) {
	request := r.request
	request.Groups, request.WholeLists, request.OmitLarge, request.Sum = groups, false, false, false
	r.baseRun = 0
	for entry, err := range base.Scan(ctx, request) {
		if err != nil {
			r.baseFailed(err)
		} else {
			r.fromBase(entry)
		}
		if r.stopped {
			return
		}
	}
	r.endRun()
}

func (r *replay) baseFailed(err error) {
	gap, mayCutRun := -1, true
	fault, located := errors.AsType[*Fault](err)
	if _, hidden := errors.AsType[*HiddenError](err); hidden && located {
		gap = fault.KeyGroup
		mayCutRun = r.current != nil && r.current.keyGroup == gap && r.current.state.Name == fault.State.Name
	}
	if r.baseGaps[gap] = true; mayCutRun && r.current != nil && r.current.state.Kind == KindList {
		r.current.inBase, r.passing = false, false
	}
	r.endRun()
	r.stopped = r.stopped || !r.yield(nil, err)
}

// baseIsKnown is false for a cell that builds on a part of the base which may have been lost.
func (r *replay) baseIsKnown(o *overlay, c *cell) bool {
	if c.state.Kind == KindMap || !r.baseGaps[-1] && !r.baseGaps[c.keyGroup] {
		return true
	}
	var p part
	for rest := c.parts; len(rest) > 0; {
		if rest = o.unpack(rest, &p); p.baseOf != nil && !p.baseOf.inBase {
			return false
		}
	}
	return c.inBase || !c.keepsBase
}

func (r *replay) fromBase(e *Entry) {
	if e.Run != r.baseRun {
		r.endRun()
		r.startRun(e)
	}
	c := r.current
	switch {
	case r.skipping:
		return
	case c == nil:
	case e.State.Kind == KindMap:
		if r.overlay.overrides(c, e.MapKey) {
			return
		}
	case !r.passing || e.Flags&Unsplit != 0:
		c.base = append(c.base, part{origin: origin{state: e.State}, value: bytes.Clone(e.Value), flags: e.Flags})
		return
	}
	run := r.entry.Run
	r.entry = *e
	r.entry.Run, r.nextIndex = run, e.Index+1
	r.emit()
}

func (r *replay) startRun(e *Entry) {
	o := r.overlays[e.State.Name]
	if o != nil && e.State.Kind != KindRaw {
		r.finishBelow(o, e.KeyGroup)
	}
	r.entry.Run++
	r.baseRun, r.nextIndex, r.current, r.passing = e.Run, 0, nil, false
	// Raw rows are bytes of the base that cannot be told apart, so the log cannot be applied to them.
	if r.skipping = e.State.Kind == KindRaw || o != nil && o.unreadable[e.KeyGroup] != nil; r.skipping || o == nil {
		return
	}
	r.id = r.id[:0]
	if e.State.Kind == KindTimer {
		r.id = binary.BigEndian.AppendUint64(r.id, uint64(e.Timestamp)^signBit)
	}
	r.id = append(append(r.id, e.Key...), e.Namespace...)
	c := o.byID[string(r.id)]
	if c == nil {
		return
	}
	r.current, r.overlay, c.inBase = c, o, true
	r.skipping = !c.lendsBase && (!c.keepsBase || c.lost != nil)
	r.passing = !r.skipping && !c.lendsBase && (e.State.Kind == KindMap || e.State.Kind == KindList && !c.borrows)
}

// endRun follows base entries that were passed on with what the log adds, so that a key's rows stay together.
func (r *replay) endRun() {
	if c := r.current; c != nil && r.passing && !c.done {
		r.finish(r.overlay, c)
	}
	r.current = nil
}

// finish yields the rows of a cell that have not come straight from the base.
func (r *replay) finish(o *overlay, c *cell) {
	c.done = true
	if c.lost != nil {
		r.report(c.state, c.keyGroup, c.lost)
		return
	}
	r.entry = Entry{KeyGroup: c.keyGroup, Key: c.id[:c.keySize], Namespace: c.id[c.keySize:], Run: r.entry.Run}
	switch parts := r.content(o, c); {
	case c.state.Kind == KindMap:
		for _, put := range parts {
			if put.state != nil {
				r.emitPart(put)
			}
		}
	case len(parts) == 0:
	case c.state.Kind == KindList:
		r.emitList(parts)
	case c.state.Kind == KindTimer:
		if err := r.splitKey(c.state, c.id); err != nil {
			r.report(c.state, c.keyGroup, err)
		} else {
			r.emit()
		}
	case len(parts) > 1:
		r.report(c.state, c.keyGroup, fmt.Errorf("the changelog merges windows with the job's own function, so replaying it is %w", errUnsupportedHere))
	default:
		r.emitPart(parts[0])
	}
}

// content spells out the references to the base.
func (r *replay) content(o *overlay, c *cell) []part {
	parts := r.parts[:0]
	if c.state.Kind == KindMap {
		o.settle(c)
	} else if c.keepsBase {
		parts = append(parts, c.base...)
	}
	var p part
	for rest := c.parts; len(rest) > 0; {
		if rest = o.unpack(rest, &p); p.baseOf != nil {
			parts = append(parts, p.baseOf.base...)
		} else {
			parts = append(parts, p)
		}
	}
	r.parts = parts
	return parts
}

func (r *replay) emitPart(p part) {
	if r.entry.State != nil && r.entry.State != p.state {
		r.entry.Run++
	}
	r.entry.State, r.entry.MapKey, r.entry.Value, r.entry.Flags = p.state, p.mapKey, p.value, p.flags
	r.emit()
}

func (r *replay) emitList(parts []part) {
	for i, p := range parts {
		r.entry.Index = r.nextIndex + i
		if p.flags&Unsplit != 0 { // The number of its elements is not known, so the rest must join it.
			for _, later := range parts[i+1:] {
				p.value = append(append(p.value, listDelimiter), later.value...)
			}
			r.emitPart(p)
			return
		}
		r.emitPart(p)
	}
}
