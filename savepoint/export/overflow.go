package export

import (
	"sync/atomic"

	"github.com/stateinspect/stateinspect/savepoint/value"
)

const overflowColumn = "overflow"

// overflow collects, as a JSON object, the parts of a row that their columns do not hold exactly.
type overflow struct {
	json []byte
	rows *atomic.Int64
}

func (o *overflow) add(name string, v value.Value) {
	separator := byte(',')
	if o.empty() {
		separator = '{'
	}
	o.json = v.AppendJSON(append(append(append(o.json, separator, '"'), name...), '"', ':'))
}

func (o *overflow) empty() bool { return len(o.json) == 0 }
func (o *overflow) drop()       { o.json = o.json[:0] }

// take returns the object, or nil, and starts the next row.
func (o *overflow) take() []byte {
	if o.empty() {
		return nil
	}
	o.rows.Add(1)
	object := append(o.json, '}')
	o.json = object[:0]
	return object
}
