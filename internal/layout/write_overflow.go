package layout

import (
	"bufio"
	"io"

	"github.com/stateinspect/stateinspect/internal/spill"
)

// longestHeldList is how much of one list a batch keeps in memory. A canonical list starts with its
// size, so none of it can be written until its end is known.
const longestHeldList = 4 << 20

// overflow is the further elements of such a list, on disk, or a large value that is still its reader's.
type overflow struct {
	file     *spill.File
	out      *bufio.Writer
	borrowed []byte
	size     int
}

func (o *overflow) borrow(value []byte) { o.borrowed, o.size = value, len(value) }

func (o *overflow) add(element []byte) (err error) {
	if o.file == nil {
		if o.file, err = spill.NewFile(); err != nil {
			return err
		}
		o.out = bufio.NewWriterSize(o.file, windowSize)
	}
	o.size += 1 + len(element)
	_ = o.out.WriteByte(listDelimiter) // The next write repeats a failure.
	_, err = o.out.Write(element)
	return spill.Explain(err)
}

func (o *overflow) drain(sink io.Writer) error {
	if o.size == 0 {
		return nil
	}
	defer o.discard()
	if o.file == nil {
		_, err := sink.Write(o.borrowed)
		return err
	}
	if err := o.out.Flush(); err != nil {
		return spill.Explain(err)
	}
	_, err := io.CopyBuffer(sink, io.NewSectionReader(o.file, 0, int64(o.size)), o.out.AvailableBuffer()[:windowSize])
	return err
}

func (o *overflow) discard() {
	if o.file != nil {
		o.file.Close()
	}
	*o = overflow{}
}
