package tui

import (
	"slices"
	"strings"
)

// helpView lists the keys of the view below it.
type helpView struct {
	document
	still
}

func (b *browser) toggleHelp() {
	if _, shown := b.top().(*helpView); shown {
		b.back()
		return
	}
	here, everywhere := b.top().bindings(), b.globalBindings()
	b.push(&helpView{document: document{text: func(int) []string {
		return paragraphs(helpLines("In this view", here), helpLines("Everywhere", everywhere))
	}}})
}

func (*helpView) crumb() string         { return "help" }
func (v *helpView) bindings() []binding { return v.document.bindings() }

func helpLines(title string, bindings []binding) []string {
	lines := []string{strong.paint(title)}
	var taken []string
	for _, binding := range bindings {
		if binding.help != "" && !slices.Contains(taken, binding.keys[0]) {
			taken = append(taken, binding.keys...)
			lines = append(lines, "  "+accent.paint(pad(strings.Join(binding.keys[:min(len(binding.keys), 3)], " "), 15))+binding.help)
		}
	}
	return lines
}
