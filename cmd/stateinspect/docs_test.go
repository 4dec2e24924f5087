package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/manual"
)

// pages returns the text of the README and of each page of the manual, by path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, page := range manual.Pages(t) {
		texts[page.Path] = page.Text
	}
	return texts
}

var (
	inlineCommand   = regexp.MustCompile("`(stateinspect [^`]*)`")
	indentedCommand = regexp.MustCompile(`(?m)^( {4,}|\t)(\$ )?stateinspect .*`)
)

// A page's blocks run in order. A command within a sentence runs on its own, beside the demo's savepoint.
func TestDocumentedCommandsRun(t *testing.T) {
	binary := flinktest.Binary(t)
	for _, page := range manual.Pages(t) {
		t.Run(filepath.Base(page.Path), func(t *testing.T) {
			t.Parallel()
			run := func(page manual.Page) {
				stage := manual.NewStage(t, page, binary)
				for _, example := range page.Examples(manual.Nothing) {
					if err := stage.Run(t, example); err != nil {
						t.Error(err)
					}
				}
			}
			run(page)
			for _, m := range inlineCommand.FindAllStringSubmatch(page.Prose, -1) {
				run(manual.Parse(page.Path, "```sh\n"+m[1]+"\n```"))
			}
		})
	}
}

// unrun returns the commands and the output on a page that no test would check.
func unrun(page manual.Page) []string {
	found := indentedCommand.FindAllString(page.Prose, -1)
	for _, block := range page.Blocks {
		run := block.IsExample() && slices.Contains([]manual.Need{manual.Nothing, manual.Terminal, manual.Stores}, block.Needs)
		if !run && (block.IsExample() || block.Language == "json" || manual.Command.MatchString(block.Text)) {
			found = append(found, block.Text)
		}
	}
	return found
}

func TestNoDocumentedCommandGoesUnrun(t *testing.T) {
	for _, page := range manual.Pages(t) {
		for _, text := range unrun(page) {
			t.Errorf("%s: no test runs this; package internal/manual says which blocks are run:\n%s", filepath.Base(page.Path), text)
		}
	}
}

func TestWrongExamplesAreCaught(t *testing.T) {
	for _, text := range []string{
		"```text\nstateinspect info shop\n```", "```yaml\nrun: stateinspect info shop\n```", "```sh cluster\nstateinspect info shop\n```",
		"    stateinspect info shop", "```json\n{}\n```",
	} {
		if len(unrun(manual.Parse("", text))) == 0 {
			t.Errorf("%q passes for run", text)
		}
	}
	for _, text := range []string{
		"```sh\nfalse | cat\ntrue stateinspect info\n```", "```console\n$ echo a\nb\n```", "```console\n$ echo a; echo b\na\n```",
		"```console\n$ echo a\n…\nb\n```", "```console\n$ exit 2\n```", "```console\na\n```", "```go\nsp.Close()\n```",
	} {
		if page := manual.Parse("", text); manual.NewStage(t, page, "").Run(t, page.Examples(manual.Nothing)[0]) == nil {
			t.Errorf("%q passes", text)
		}
	}
}

var (
	mention = regexp.MustCompile("(?m)(?:^ *stateinspect|shards.py --shards \\d+) ([a-z]+)((?: +[^ `|>#\n]+)*)")
	quoted  = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	flagUse = regexp.MustCompile(` --([a-z][a-z0-9-]*)`)
)

// That covers the examples in --help, and the line for Spark.
func TestMentionedVerbsAndFlagsExist(t *testing.T) {
	root := newRoot(&app{})
	root.InitDefaultCompletionCmd()
	texts := pages(t)
	for _, verb := range root.Commands() {
		if texts[verb.Name()] = verb.Example; verb.GroupID != "" && verb.Example == "" {
			t.Errorf("%s has no example", verb.Name())
		}
	}
	for page, text := range texts {
		for _, m := range mention.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
			verb, _, err := root.Find([]string{m[1]})
			if err != nil {
				continue // a sentence that starts with the name
			}
			for _, use := range flagUse.FindAllStringSubmatch(quoted.ReplaceAllString(m[2], ""), -1) {
				if verb.Flag(use[1]) == nil && use[1] != "help" {
					t.Errorf("%s: %s has no --%s", filepath.Base(page), m[1], use[1])
				}
			}
		}
	}
}

var link = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for page, text := range texts {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			heading := regexp.MustCompile(`(?mi)^#+ \W*` + strings.ReplaceAll(regexp.QuoteMeta(m[2]), "-", `\W+`) + `\W*$`)
			if err == nil && m[2] != "" && !heading.MatchString(strings.ReplaceAll(texts[target], "'", "")) {
				err = errors.New("no such heading")
			}
			if err != nil {
				t.Errorf("%s links to %s: %v", filepath.Base(page), m[0], err)
			}
		}
	}
}
