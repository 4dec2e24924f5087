package metadata

import (
	"strings"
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

func TestAnOperatorStateListedTwiceIsRefused(t *testing.T) {
	s := everyHandle(MaxVersion)
	for _, subtask := range s.Operators[0].Subtasks {
		if h := subtask.ManagedOperator; h != nil {
			h.States = []StateOffsets{{Name: "a"}, {Name: "a"}}
		}
	}
	if _, err := Parse(wire.NewReader(encode(t, s, nil))); err == nil || !strings.Contains(err.Error(), `"a" twice`) {
		t.Errorf("got %v", err)
	}
}
