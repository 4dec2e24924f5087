package inspect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/stateinspect/stateinspect/savepoint"
)

// A bundle is a run of whole small keys, which is known by its first. Since the keys themselves say where
// one starts, most have an equal one on the other side, wherever keys came or went before them.
const (
	keysPerBundle     = 16 // on average
	largestBundledKey = 2 << 10
)

func joinsBundle(key []byte, _ int, first bool) bool {
	const golden = 0x9e3779b97f4a7c15
	var hash uint64 // A poor one costs only speed.
	for ; len(key) >= 8; key = key[8:] {
		hash = (hash ^ binary.LittleEndian.Uint64(key)) * golden
	}
	for _, b := range key {
		hash = hash<<8 ^ hash>>56 ^ uint64(b)
	}
	return first || (hash^hash>>32)*golden >= math.MaxUint64/keysPerBundle
}

func (s *stepper) takeBundle(now *record) error {
	s.bundled += now.run.Rows
	e, err := s.seekRun(now)
	if e == nil {
		return err
	}
	old := s.table.record(e)
	s.table.use(e)
	for differed := true; err == nil && old.run.Rows > 0 && now.run.Rows > 0; {
		if differed && s.dropIfEqual(old, now) {
			return nil
		}
		a, b := s.firstKey(oldSide, old), s.firstKey(newSide, now)
		sameKey := bytes.Equal(a.identity, b.identity)
		if differed = !sameKey || !s.dropIfEqual(a, b); differed {
			err = s.pairKeys(a, b, sameKey)
		}
	}
	return cmp.Or(err, s.unmatched(oldSide, old), s.unmatched(newSide, now))
}

func (s *stepper) pairKeys(old, now *record, sameKey bool) (err error) {
	switch kind := s.forms[now.form].pair.Kind; {
	case !sameKey:
	case kind == savepoint.KindList || kind == savepoint.KindMap:
		err = s.pairRuns(old, now, new(int))
	default:
		return s.compare(s.firstRow(oldSide, old), s.firstRow(newSide, now))
	}
	return cmp.Or(err, s.unmatched(oldSide, old), s.unmatched(newSide, now))
}

func (s *stepper) dropIfEqual(old, now *record) bool {
	equal := bytes.Equal(old.run.Data, now.run.Data)
	if equal {
		s.dropEqual(old, now, old.run.Whole())
	}
	return equal
}
