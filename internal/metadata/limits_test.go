package metadata

import (
	"testing"

	"github.com/stateinspect/stateinspect/internal/wire"
)

func TestMaxParallelismPastFlinksLimitIsRefused(t *testing.T) {
	for _, groups := range []int{maxKeyGroups, maxKeyGroups + 1} {
		s := everyHandle(MaxVersion)
		s.Operators[0].MaxParallelism = groups
		if _, err := Parse(wire.NewReader(encode(t, s, nil))); (err != nil) != (groups > maxKeyGroups) {
			t.Errorf("%d key groups: got %v", groups, err)
		}
	}
}
