package export

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/stateinspect/stateinspect/savepoint"
)

// A stateID is the same for one state in every subtask.
type stateID struct {
	operator *savepoint.Operator
	name     string
	kind     savepoint.Kind
}

func idOf(s *savepoint.State) stateID { return stateID{s.Operator, s.Name, s.Kind} }

// fileNames gives each state a name such as "orders.cart". Names that clash, even by case alone, are made unique.
func fileNames(states []*savepoint.State) map[stateID]string {
	uses := map[string]int{}
	for _, state := range states {
		uses[strings.ToLower(plainName(state))]++
	}
	names := map[stateID]string{}
	for _, state := range states {
		if names[idOf(state)] = plainName(state); uses[strings.ToLower(plainName(state))] > 1 {
			names[idOf(state)] = uniqueName(state)
		}
	}
	return names
}

func plainName(state *savepoint.State) string {
	operator := cmp.Or(safeName(state.Operator.Label()), state.Operator.ID.String()[:8])
	return operator + "." + cmp.Or(safeName(state.Name), state.Kind.String())
}

func uniqueName(state *savepoint.State) string {
	return fmt.Sprintf("%s.%016x", plainName(state), xxh3.HashString(fmt.Sprint(state.Operator.ID, "/", state.Kind, "/", state.Name)))
}

// safeName keeps ASCII letters, digits and hyphens. It never starts with a dot or an underscore, which readers skip.
func safeName(stored string) string {
	const longest = 80
	words := strings.FieldsFunc(stored, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-'
	})
	name := strings.TrimLeft(strings.Join(words, "_"), "-_")
	return name[:min(len(name), longest)]
}
