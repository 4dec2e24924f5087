package tui

import (
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
)

// prompt asks for a line of text at the foot of the screen.
type prompt struct {
	input textinput.Model
	hint  string
	// accept acts on the answer. If it fails, the prompt stays, so that the answer can be corrected.
	accept func(answer string) error
	// preview, if set, follows every edit, and gets the first text back on a cancel.
	preview func(answer string)
	initial string
}

func (b *browser) ask(question, initial, hint string, accept func(string) error) *prompt {
	input := textinput.New()
	input.Prompt = question + " "
	input.KeyMap.Paste.SetEnabled(false) // The terminal pastes; this key would start another program.
	input.SetStyles(textinput.Styles{Focused: textinput.StyleState{Prompt: styles[accent]}})
	input.SetValue(initial)
	input.Focus()
	b.prompt = &prompt{input: input, hint: hint, accept: accept, initial: initial}
	return b.prompt
}

func (p *prompt) press(b *browser, key tea.KeyPressMsg) {
	switch key.String() {
	case "esc":
		if b.prompt = nil; p.preview != nil {
			p.preview(p.initial)
		}
	case "enter":
		b.prompt = nil
		if err := p.accept(strings.TrimSpace(p.input.Value())); err != nil {
			b.prompt = p
			b.complain(err)
		}
	default:
		p.edit(key)
	}
}

func (p *prompt) edit(msg tea.Msg) {
	if p.input, _ = p.input.Update(msg); p.preview != nil {
		p.preview(p.input.Value())
	}
}

func (p *prompt) draw(width int) string {
	p.input.SetWidth(max(width-widthOf(p.input.Prompt)-1, 1))
	p.input.SetCursor(p.input.Position()) // Scrolls the text to the new width.
	return p.input.View()
}
