package tui

// chooser is a table that reads nothing, and from which one thing is picked.
type chooser[T any] struct {
	table[T]
	still
	title string
	pick  binding
}

func newChooser[T any](b *browser, title, label, help string, pick func(T)) *chooser[T] {
	c := &chooser[T]{table: table[T]{b: b}, title: title}
	c.pick = c.opens(label, help, pick)
	return c
}

func (c *chooser[T]) crumb() string       { return c.title }
func (c *chooser[T]) bindings() []binding { return c.table.bindings(c.pick) }
