package layout

import (
	"github.com/stateinspect/stateinspect/internal/wire"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// LargeValue is the Value of an entry, with the bytes that it omits. It is valid until the scan goes on.
type LargeValue struct {
	// Reader is at the start of the value, and ends with it. A consumer that fails it must call Finish.
	Reader *wire.Reader
	// Stored is where the value can be read again. It is empty in compressed state.
	Stored storage.Blob

	start [16]byte // a null flag and a TTL timestamp
}

// Finish steps over what is unread, and reports whether the whole value is there. If not, the scan reports that.
func (v *LargeValue) Finish() bool {
	v.Reader.Recover()
	v.Reader.Skip(int(v.Reader.Remaining()))
	return !v.Reader.Failed()
}

// LoadLarge reads the value after all, and reports whether it is there. If not, the scan reports that.
func (e *Entry) LoadLarge() bool {
	value := e.Large.Reader.Rest()
	if value != nil {
		e.Value, e.Omitted, e.Large = value, 0, nil
	}
	return value != nil
}

// yieldLarge yields the start of the value of size bytes that r is at, and steps over the rest.
func (c *canonicalScan) yieldLarge(r *wire.Reader, size int) (more bool) {
	e, v := &c.entry, &c.large
	defer r.SetEnd(r.SetEnd(r.Offset() + int64(size)))
	if !r.Need(len(v.start)) {
		return true
	}
	if copy(v.start[:], r.Buffered()); e.State.Kind == KindMap && v.start[0] != 0 {
		r.Skip(size) // A null, or damage.
	} else {
		if e.State.Kind == KindMap {
			r.Advance(1)
		}
		if v.Reader, e.Large, e.Omitted = r, v, size-len(v.start); !c.Compressed {
			v.Stored = c.blob
			v.Stored.Start, v.Stored.Size = c.blob.Start+r.Offset(), r.Remaining()
			if c.blob.Store == nil {
				v.Stored.Bytes = c.blob.Bytes[r.Offset():][:r.Remaining()]
			}
		}
	}
	more, err := c.yieldValue(v.start[:])
	if e.Large, e.Omitted = nil, 0; err != nil {
		r.Fail(err)
	} else if more && !r.Failed() {
		r.Skip(int(r.Remaining()))
	}
	return more
}
