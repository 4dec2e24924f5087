package tui

import (
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// view is one screen of the stack.
type view interface {
	// crumb is the view's part of the breadcrumb, unescaped.
	crumb() string
	bindings() []binding
	// draw returns at most height lines.
	draw(width, height int) []string
	// show is called when the view comes on top, and hide when it is covered or closed.
	show()
	hide()
	// activity says what the view is still reading; empty if nothing.
	activity() string
}

// sampler is a view that picks up its scan's results some ten times a second.
type sampler interface{ sample() }

// browser is the Bubble Tea model. Only the program's own goroutine touches it and its views.
type browser struct {
	ctx     context.Context
	options Options
	send    func(tea.Msg)
	workers sync.WaitGroup
	running int // tasks that have not ended

	stack         []view
	snapshot      *snapshot // nil in the picker
	prompt        *prompt
	status        status
	saving        task
	width, height int
	light         bool // the terminal has said that its background is

	commands []tea.Cmd // for Bubble Tea to run after this update
	ticking  bool
	failure  error // why the browser quit by itself
}

// status is a message that stands at the foot until the next key.
type status struct {
	text string
	tone tone
}

type tickMsg struct{}

func newBrowser(ctx context.Context, options Options) *browser {
	return &browser{ctx: ctx, options: options.withDefaults()}
}

// start puts the first view on the stack. It reads no more than _metadata, and NEW if there is one.
func (b *browser) start() error {
	if holdsSnapshots(b.ctx, b.options.Store, b.options.Path) {
		b.push(newPicker(b))
		return nil
	}
	s, err := openSnapshot(b.ctx, b, b.options.Path, b.options.Newer)
	if err == nil {
		s.enter()
	}
	return err
}

func (b *browser) top() view { return b.stack[len(b.stack)-1] }

func (b *browser) push(v view) {
	if len(b.stack) > 0 {
		b.top().hide()
	}
	b.stack = append(b.stack, v)
	v.show()
}

// popTo closes views until depth are left.
func (b *browser) popTo(depth int) {
	if depth < 1 || depth >= len(b.stack) {
		return
	}
	b.top().hide()
	clear(b.stack[depth:])
	if b.stack = b.stack[:depth]; b.snapshot != nil && depth < b.snapshot.depth {
		b.snapshot = nil
	}
	b.top().show()
}

func (b *browser) back() { b.popTo(len(b.stack) - 1) }

func (b *browser) quit() { b.commands = append(b.commands, tea.Quit) }

func (b *browser) say(text string) { b.status = status{text, plain} }

func (b *browser) complain(err error) { b.status = status{storage.Redact(err.Error()), bad} }

// copy puts text on the clipboard through the terminal, which works over SSH too.
func (b *browser) copy(text, confirmation string) {
	b.commands = append(b.commands, tea.SetClipboard(text))
	b.say(confirmation)
}

// Init implements [tea.Model].
func (b *browser) Init() tea.Cmd { return tea.RequestBackgroundColor }

// Update implements [tea.Model].
func (b *browser) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		b.width, b.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		b.light = !msg.IsDark()
	case posted:
		msg()
	case tickMsg:
		b.ticking = false
		if v, ok := b.top().(sampler); ok {
			v.sample()
		}
	case tea.KeyPressMsg:
		b.press(msg)
	default:
		if b.prompt != nil {
			b.prompt.edit(msg)
		}
	}
	if b.running > 0 && !b.ticking { // Progress is sampled, so it needs a redraw of its own.
		b.ticking = true
		b.commands = append(b.commands, tea.Tick(100*time.Millisecond, func(time.Time) tea.Msg { return tickMsg{} }))
	}
	commands := b.commands
	b.commands = nil
	return b, tea.Batch(commands...)
}

func (b *browser) press(key tea.KeyPressMsg) {
	b.status = status{}
	switch {
	case key.String() == "ctrl+c":
		b.quit()
	case key.String() == "ctrl+z":
		b.commands = append(b.commands, tea.Suspend)
	case b.prompt != nil:
		b.prompt.press(b, key)
	default:
		dispatch(key.String(), b.top().bindings(), b.globalBindings())
	}
}

func (b *browser) globalBindings() []binding {
	var bindings []binding
	if b.snapshot != nil {
		bindings = b.snapshot.bindings()
	}
	back := bind("esc h left backspace", "back", "go back, to the same row", b.back)
	if len(b.stack) == 1 {
		back.label = ""
	}
	return append(bindings, back, bind("?", "help", "show or hide this help", b.toggleHelp), bind("q", "quit", "quit; so does ctrl+c", b.quitUnlessSaving))
}

func (b *browser) quitUnlessSaving() {
	if b.saving.running {
		b.status = status{"A file is still being written. ctrl+c discards it and quits.", warn}
		return
	}
	b.quit()
}
