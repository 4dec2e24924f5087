package tui

import (
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

// BenchmarkFirstScreen opens a snapshot and draws its operators.
func BenchmarkFirstScreen(b *testing.B) {
	options := Options{Path: flinktest.BenchmarkSnapshot(b)}
	for b.Loop() {
		u := launch(b, options)
		b.StopTimer()
		u.b.top().hide()
		u.settle()
		b.StartTimer()
	}
}

// BenchmarkKeyPress handles a key and draws a large window. What a key starts in the background is not timed.
func BenchmarkKeyPress(b *testing.B) {
	for _, c := range []struct {
		view, way string
		keys      [2]string
	}{
		{"operators", "", [2]string{"j", "k"}},
		{"largest keys", "", [2]string{"t", "esc"}},
		{"stats", "", [2]string{"S", "esc"}},
		{"rows", "enter enter", [2]string{"pgdown", "pgup"}},
		{"value", "enter enter enter", [2]string{"E", "e"}},
		{"rescale", "r", [2]string{"+", "-"}},
		{"next operator", "r", [2]string{"tab", "tab"}},
	} {
		b.Run(c.view, func(b *testing.B) {
			u := browse(b, Options{Path: flinktest.BenchmarkSnapshot(b)}).resize(200, 60).press(c.way)
			for i := 0; b.Loop(); i++ {
				u.hurry(c.keys[i%2])
				b.StopTimer()
				u.settle()
				b.StartTimer()
			}
		})
	}
}

// BenchmarkNextPage reads the pages of the largest state, from the middle of its last unit on.
func BenchmarkNextPage(b *testing.B) {
	u := browse(b, Options{Path: flinktest.BenchmarkSnapshot(b)}).press("enter enter")
	source := u.b.top().(*rowsView).window.source
	read := func(r request) []entry {
		found, err := source.read(b.Context(), r, func(page) {})
		must.Succeed(b, err)
		return found.entries
	}
	start := read(request{anchor: afterAll, backward: true, count: 1})[0].rank
	start.ordinal /= 2
	r := request{anchor: start, count: pageRows}
	for b.Loop() {
		if entries := read(r); len(entries) < pageRows {
			r.anchor = start
		} else {
			r.anchor = entries[pageRows-1].rank
		}
	}
}
