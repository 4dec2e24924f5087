package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// candidate is a snapshot that the picker has found.
type candidate struct {
	dir      string
	metadata storage.Info
	// facts are its type, checkpoint ID and size; nil until _metadata has been read.
	facts []report.Cell
	err   error
}

// picker lists the snapshots under a directory, newest first.
type picker struct {
	table[*candidate]
	found         []*candidate
	searched      bool
	failure       error
	marked        *candidate // to compare with the one that is opened next
	scan, opening task
}

func newPicker(b *browser) *picker {
	p := new(picker)
	p.table = table[*candidate]{b: b, head: p.summary, empty: "Looking for snapshots…"}
	return p
}

func (p *picker) crumb() string { return storage.Base(storage.Redact(p.b.options.Path)) }

func (p *picker) activity() string {
	return cmp.Or(p.opening.activity("opening"), p.scan.activity("reading"))
}

func (p *picker) hide() {
	p.scan.stop()
	p.opening.stop()
}

func (p *picker) show() {
	if !p.searched {
		p.search()
		return
	}
	unread := slices.DeleteFunc(slices.Clone(p.found), func(c *candidate) bool { return c.facts != nil })
	store := p.b.options.Store
	p.scan.start(p.b, func(ctx context.Context, post func(posted)) posted {
		for _, c := range unread {
			sp, err := savepoint.Open(ctx, c.dir, &savepoint.Options{Store: store})
			if ctx.Err() != nil {
				break
			}
			facts := []report.Cell{report.Text("damaged"), report.Unknown(), report.Unknown()}
			if err == nil {
				facts = []report.Cell{report.Text(sp.Type), report.Number(sp.CheckpointID), report.Bytes(sp.Bytes())}
			}
			post(func() {
				c.facts, c.err = facts, err
				p.update()
			})
		}
		return func() {}
	})
}

func (p *picker) search() {
	options := p.b.options
	p.scan.start(p.b, func(ctx context.Context, post func(posted)) posted {
		err := findSnapshots(ctx, options.Store, options.Path, func(c *candidate) {
			post(func() {
				if !slices.ContainsFunc(p.found, func(known *candidate) bool { return known.dir == c.dir }) {
					p.found = append(p.found, c)
					p.update()
				}
			})
		})
		return func() {
			if p.searched, p.failure = true, err; len(p.found) > 0 {
				p.show()
				return
			}
			p.b.failure = cmp.Or(err, fmt.Errorf("%s holds no snapshot: no directory in it, %d levels down, has a _metadata", storage.Redact(options.Path), searchDepth))
			p.b.quit()
		}
	})
}

func (p *picker) name(c *candidate) string {
	return storage.Redact(strings.TrimPrefix(strings.TrimPrefix(c.dir, storage.Join(p.b.options.Path)+"/"), "/"))
}

func (p *picker) update() {
	slices.SortFunc(p.found, func(a, b *candidate) int {
		return cmp.Or(b.metadata.Modified.Compare(a.metadata.Modified), strings.Compare(a.dir, b.dir))
	})
	var items []item[*candidate]
	for _, c := range p.found {
		name, facts, tone := p.name(c), c.facts, plain
		if facts == nil {
			facts = []report.Cell{report.Text("…"), report.Unknown(), report.Unknown()}
		}
		if c == p.marked {
			name, tone = "* "+name, warn
		} else if c.err != nil {
			tone = bad
		}
		written := report.Text(c.metadata.Modified.UTC().Format("2006-01-02 15:04"))
		items = append(items, item[*candidate]{gridRow{append([]report.Cell{report.Text(name), written}, facts...), tone}, c.dir, c})
	}
	p.set([]string{"SNAPSHOT", "WRITTEN (UTC)", "TYPE", "ID", "SIZE"}, items)
}

func (p *picker) summary(width int) []string {
	lines := []string{report.Counted(len(p.found), "snapshot")}
	if p.marked != nil {
		lines[0] += warn.paint("; open another to compare it with the marked one")
	}
	if p.failure != nil {
		lines = append(lines, errorLines(p.failure, width)...)
	}
	return append(lines, "")
}

func (p *picker) bindings() []binding {
	return p.table.bindings(
		p.opens("open", "open the snapshot", p.open),
		bind("space", "mark for diff", "mark the snapshot, to compare it with the one that is opened next", p.withCurrent(func(c *candidate) {
			if p.marked == c {
				c = nil
			}
			p.marked = c
			p.update()
		})))
}

func (p *picker) open(c *candidate) {
	older, newer := c.dir, p.b.options.Newer
	if p.marked != nil && p.marked != c {
		if older, newer = p.marked.dir, c.dir; c.metadata.Modified.Before(p.marked.metadata.Modified) {
			older, newer = newer, older
		}
	}
	fetch(p.b, &p.opening, func(ctx context.Context) (*snapshot, error) { return openSnapshot(ctx, p.b, older, newer) }, func(s *snapshot, err error) {
		if err != nil {
			p.b.complain(err)
			return
		}
		p.marked = nil
		p.update()
		s.enter()
	})
}
