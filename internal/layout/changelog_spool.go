package layout

import (
	"slices"

	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/keygroup"
)

// spoolMemory is how much of a log is held in memory. The rest goes to a temporary file.
const spoolMemory = 4 << 20

// changeSpool holds changes by key group, each group's in their order. Once filled, it is safe
// for concurrent use.
type changeSpool struct {
	groups  keygroup.Range
	sizes   []int64
	recent  []wire.Writer
	spilled [][]extent // of file, and older than what is in recent

	memory, memoryLimit int
	file                *spill.File // has no name, and closes when the spool is collected
	fileSize            int64
}

func newChangeSpool(groups keygroup.Range, memoryLimit int) *changeSpool {
	n := groups.Len()
	return &changeSpool{
		groups: groups, sizes: make([]int64, n), recent: make([]wire.Writer, n), spilled: make([][]extent, n), memoryLimit: memoryLimit,
	}
}

func spooledSize(body []byte) int64 { return 2 + 1 + 4 + int64(len(body)) }

func (s *changeSpool) add(keyGroup, state int, op changeOp, body []byte) error {
	i := keyGroup - s.groups.First
	w := &s.recent[i]
	w.U16(uint16(state))
	w.U8(byte(op))
	w.Framed(body)
	s.sizes[i] += spooledSize(body)
	if s.memory += int(spooledSize(body)); s.memory <= s.memoryLimit {
		return nil
	}
	return s.spill()
}

// seal ends the adding. A spool that has a file moves all there, so that keeping it costs no memory.
func (s *changeSpool) seal() error {
	if s.file == nil {
		return nil
	}
	err := s.spill()
	clear(s.recent)
	return err
}

func (s *changeSpool) spill() (err error) {
	if s.file == nil {
		if s.file, err = spill.NewFile(); err != nil {
			return err
		}
	}
	for i := range s.recent {
		w := &s.recent[i]
		if len(w.Buf) > 0 {
			if _, err := s.file.Write(w.Buf); err != nil {
				return spill.Explain(err)
			}
			s.spilled[i] = append(s.spilled[i], extent{s.fileSize, s.fileSize + int64(len(w.Buf))})
			s.fileSize += int64(len(w.Buf))
		}
		if cap(w.Buf) > 2*len(w.Buf) { // A group keeps only the room that it is using.
			w.Buf = nil
		}
		w.Reset()
	}
	s.memory = 0
	return nil
}

// each passes a key group's changes to visit, which must not keep the body.
func (s *changeSpool) each(keyGroup int, visit func(state int, op changeOp, body []byte)) error {
	i := keyGroup - s.groups.First
	decode := func(changes []byte) {
		for r := wire.NewReader(changes); !r.AtEnd(); {
			visit(int(r.U16()), changeOp(r.U8()), r.Framed())
		}
	}
	var buffer []byte
	for _, e := range s.spilled[i] {
		buffer = slices.Grow(buffer[:0], int(e.end-e.start))[:e.end-e.start]
		if _, err := s.file.ReadAt(buffer, e.start); err != nil {
			return err
		}
		decode(buffer)
	}
	decode(s.recent[i].Buf)
	return nil
}
