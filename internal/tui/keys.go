package tui

import (
	"slices"
	"strings"
)

// binding is a key as data, from which the foot and the help are drawn.
type binding struct {
	keys []string
	// label stands at the foot; a key without one is only in the help.
	label, help string
	do          func()
}

// bind takes the keys separated by spaces, the best known first.
func bind(keys, label, help string, do func()) binding {
	return binding{strings.Fields(keys), label, help, do}
}

// caption stands at the foot for several keys that are bound by themselves.
func caption(keys, label string) binding { return binding{keys: []string{keys}, label: label} }

func (b binding) unlabelled() binding {
	b.label = ""
	return b
}

// dispatch runs the first binding that has the key.
func dispatch(key string, groups ...[]binding) {
	for _, binding := range slices.Concat(groups...) {
		if slices.Contains(binding.keys, key) {
			binding.do()
			return
		}
	}
}

// legend lists the labelled keys that fit.
func legend(bindings []binding, width int) string {
	var line string
	for _, binding := range bindings {
		entry := " " + accent.paint(binding.keys[0]) + " " + binding.label
		if binding.label != "" && widthOf(line+entry) <= width {
			line += entry + " "
		}
	}
	return line
}
