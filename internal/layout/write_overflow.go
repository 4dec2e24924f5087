package layout

import (
	"io"

	"github.com/stateinspect/stateinspect/internal/spill"
	"github.com/stateinspect/stateinspect/internal/wire"
)

// longestHeldList is how much of one list a batch keeps in memory. A canonical list starts with its
// size, so none of it can be written until its end is known.
const longestHeldList = 4 << 20

// overflow is the further elements of such a list, on disk, or a large value that has yet to be read.
type overflow struct {
	elements spill.Buffer
	borrowed *wire.Reader
	size     int
}

var delimiter = []byte{listDelimiter}

func (o *overflow) add(element []byte) error {
	o.elements.Memory = windowSize
	o.size += len(delimiter) + len(element)
	if _, err := o.elements.Write(delimiter); err != nil {
		return err
	}
	_, err := o.elements.Write(element)
	return err
}

func (o *overflow) borrow(value *wire.Reader) { o.borrowed, o.size = value, int(value.Remaining()) }

func (o *overflow) drain(sink io.Writer) error {
	if o.size == 0 {
		return nil
	}
	defer o.discard()
	if o.borrowed != nil {
		return copyRest(sink, o.borrowed)
	}
	return o.elements.CopyTo(sink, 0, o.elements.Size())
}

func (o *overflow) discard() {
	o.elements.Close()
	o.borrowed, o.size = nil, 0
}

// copyRest returns only the failures of to. Those of r stay in it.
func copyRest(to io.Writer, r *wire.Reader) (err error) {
	for err == nil && !r.AtEnd() {
		_, err = to.Write(r.Bytes(len(r.Buffered())))
	}
	return err
}
