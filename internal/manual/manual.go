// Package manual lets tests run the examples in the README and the docs.
//
// A fenced block says in its first line how it is run:
//
//	sh       every command must exit with 0
//	console  a command follows "$ ", may exit with 1, and must print the lines below it; a line "…" stands for any lines
//	go       a whole program, which must exit with 0
//
// A second word names what the block needs beyond the local disk, and so which test runs it.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

// Need is what a block takes to run.
type Need string

// The needs that some test meets.
const (
	Nothing  Need = ""
	Terminal Need = "terminal"
	Stores   Need = "stores"
)

// A Page is one Markdown file.
type Page struct {
	Path, Text string
	// Prose is the text outside the blocks.
	Prose  string
	Blocks []Block
}

// A Block is the text between two fences.
type Block struct {
	Language string
	Needs    Need
	Text     string
}

var (
	fenced = regexp.MustCompile("(?ms)^ *```(\\S*) *([^\n]*)\n(.*?)^ *```$")
	// Command matches where a command line of ours starts.
	Command = regexp.MustCompile(`(?m)(^|[\s|(;&])stateinspect [a-z-]`)
)

// Pages reads the README and every other page.
func Pages(t testing.TB) (pages []Page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "deploy/*.md", "fixtures/*.md", "fixtures/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(flinktest.Root(t), pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must.Succeed(t, err)
			pages = append(pages, Parse(path, string(text)))
		}
	}
	return pages
}

// Parse finds the blocks of a page.
func Parse(path, text string) Page {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	page := Page{Path: path, Text: text, Prose: fenced.ReplaceAllString(text, "")}
	for _, m := range fenced.FindAllStringSubmatch(text, -1) {
		page.Blocks = append(page.Blocks, Block{m[1], Need(m[2]), m[3]})
	}
	return page
}

// Examples returns the blocks that use the command or the library, and have the given need.
func (p Page) Examples(need Need) (examples []Block) {
	for _, block := range p.Blocks {
		if block.Needs == need && block.IsExample() {
			examples = append(examples, block)
		}
	}
	return examples
}

// IsExample reports whether [Stage.Run] is meant for the block.
func (b Block) IsExample() bool {
	return b.Language == "go" || b.Language == "console" || b.Language == "sh" && Command.MatchString(b.Text)
}
