package metadata

import (
	"errors"

	"github.com/stateinspect/stateinspect/internal/wire"
)

const (
	operatorStateCode       = 4
	mergedOperatorStateCode = 17
)

// Mode is how an operator state is redistributed. The values are Flink's.
type Mode uint8

// The modes of redistribution.
const (
	ModeSplit Mode = iota
	ModeUnion
	ModeBroadcast
)

// OperatorState is one subtask's non-keyed state.
type OperatorState struct {
	States []StateOffsets
	Stream *Stream
	// Merging is set when the checkpoint merged files. Flink then requires Stream to be a
	// segment, so clear it when pointing Stream elsewhere.
	Merging *FileMerging
}

// StateOffsets locates the elements of one named state. A broadcast state has a single offset.
type StateOffsets struct {
	Name    string
	Mode    Mode
	Offsets []int64
}

// FileMerging names the directories in which a job keeps its merged files.
type FileMerging struct {
	TaskOwnedDir, SharedDir string
	// Empty marks a handle that holds no state and only keeps those directories alive.
	Empty bool
}

func parseOperatorState(r *wire.Reader) *OperatorState {
	switch count := r.I32(); count {
	case 0:
		return nil
	case 1:
	default:
		r.Failf("a subtask has %d operator state handles, where 0 or 1 is possible", count)
	}
	code := r.U8()
	if code != operatorStateCode && code != mergedOperatorStateCode {
		r.Failf("unknown operator state handle code %d", code)
	}
	h := &OperatorState{States: parseList(r, parseStateOffsets)}
	names := map[string]bool{}
	for _, state := range h.States {
		if names[state.Name] {
			r.Failf("a subtask lists operator state %q twice", state.Name)
		}
		names[state.Name] = true
	}
	if code == mergedOperatorStateCode {
		h.Merging = &FileMerging{TaskOwnedDir: r.UTF(), SharedDir: r.UTF(), Empty: r.Bool()}
	}
	if h.Stream = parseStream(r); !h.streamFitsCode() {
		r.Fail(errMergedWithoutSegment)
	}
	return h
}

func (w *writer) operatorState(h *OperatorState) {
	if h == nil {
		w.Count(0)
		return
	}
	if !h.streamFitsCode() {
		w.fail(errMergedWithoutSegment)
	}
	w.Count(1)
	if h.Merging == nil {
		w.U8(operatorStateCode)
	} else {
		w.U8(mergedOperatorStateCode)
	}
	writeList(w, h.States, (*writer).stateOffsets)
	if h.Merging != nil {
		w.utf(h.Merging.TaskOwnedDir)
		w.utf(h.Merging.SharedDir)
		w.Bool(h.Merging.Empty)
	}
	w.stream(h.Stream)
}

var errMergedWithoutSegment = errors.New("file-merging operator state is not in a segment")

func (h *OperatorState) streamFitsCode() bool {
	return h.Merging == nil || h.Stream != nil && (h.Stream.Code == StreamSegment || h.Stream.Code == StreamEmptySegment)
}

func parseStateOffsets(r *wire.Reader) StateOffsets {
	s := StateOffsets{Name: r.UTF(), Mode: Mode(r.U8())}
	if s.Mode > ModeBroadcast {
		r.Failf("operator state %q has unknown distribution mode %d", s.Name, s.Mode)
	}
	s.Offsets = parseCountedOffsets(r)
	return s
}

func (w *writer) stateOffsets(s StateOffsets) {
	w.utf(s.Name)
	w.U8(byte(s.Mode))
	w.countedOffsets(s.Offsets)
}
