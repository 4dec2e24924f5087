package tui

// cursor is a selected line in a list that scrolls.
type cursor struct {
	at, top int
	page    int // lines that were last drawn
}

// bindings moves the cursor among count lines, and then calls moved.
func (c *cursor) bindings(count int, moved func()) []binding {
	by := func(lines int) func() {
		return func() {
			c.at = clamp(c.at+lines, count)
			moved()
		}
	}
	return []binding{
		bind("down j", "", "move down", by(1)),
		bind("up k", "", "move up", by(-1)),
		bind("pgdown ctrl+f", "", "move down a page", by(c.page)),
		bind("pgup ctrl+b", "", "move up a page", by(-c.page)),
		bind("g home", "", "go to the start", by(-count)),
		bind("G end", "", "go to the end", by(count)),
	}
}

// visible scrolls as little as will show the cursor, and returns the lines to draw.
func (c *cursor) visible(count, height int) (first, end int) {
	c.page, c.at = max(height, 1), clamp(c.at, count)
	c.top = max(min(c.top, c.at, count-c.page), c.at-c.page+1, 0)
	return c.top, min(c.top+c.page, count)
}

// clamp returns the nearest index into a list of count things, or 0 if there are none.
func clamp(index, count int) int { return max(min(index, count-1), 0) }
