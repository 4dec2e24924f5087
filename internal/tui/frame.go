package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/stateinspect/stateinspect/report"
)

// View implements [tea.Model].
func (b *browser) View() tea.View {
	const leastWidth, leastHeight = 40, 10
	v := tea.View{AltScreen: true}
	if b.width < leastWidth || b.height < leastHeight {
		v.Content = clip("The window is too small.", b.width)
		return v
	}
	foot := b.foot()
	room := b.height - 1 - len(foot)
	lines := slices.Concat([]string{b.breadcrumb()}, fill(b.top().draw(b.width, room), room), foot)
	for i, line := range lines {
		lines[i] = clip(line, b.width)
	}
	if v.Content = strings.Join(lines, "\n"); b.light {
		v.Content = onLight.Replace(v.Content)
	}
	return v
}

// breadcrumb drops its oldest steps where room is short, and has the activity at its right.
func (b *browser) breadcrumb() string {
	const separator, widestCrumb = " › ", 36
	activity := b.top().activity()
	if b.saving.running {
		activity = b.saving.activity("writing")
	}
	var crumbs []string
	for _, v := range b.stack {
		crumbs = append(crumbs, clip(report.Escape(v.crumb()), widestCrumb))
	}
	room := b.width - widthOf(activity) - 3
	for len(crumbs) > 2 && widthOf(strings.Join(crumbs, separator)) > room {
		crumbs = append([]string{"…"}, crumbs[2:]...)
	}
	for i, crumb := range crumbs {
		if crumbs[i] = accent.paint(crumb); i == len(crumbs)-1 {
			crumbs[i] = strong.paint(crumb)
		}
	}
	return " " + pad(strings.Join(crumbs, faint.paint(separator)), room) + " " + warn.paint(activity)
}

// foot has this view's keys above those that work everywhere. A prompt or a message takes their place.
func (b *browser) foot() []string {
	const tallestMessage = 4
	first, second := legend(b.top().bindings(), b.width), []string{legend(b.globalBindings(), b.width)}
	if b.prompt != nil {
		first, second = " "+b.prompt.draw(b.width-2), []string{" " + faint.paint(b.prompt.hint)}
	}
	if b.status.text != "" {
		second = indent(" ", b.status.tone.wrap(b.status.text, b.width-2))
	}
	return append([]string{rule(b.width), first}, second[:min(len(second), tallestMessage)]...)
}
