package tui

import (
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func errorLines(err error, width int) []string {
	return bad.wrap("error: "+storage.Redact(err.Error()), width)
}

func findingLines(findings []report.Finding, width int) []string {
	var lines []string
	for _, finding := range findings {
		head, body, _ := strings.Cut(finding.String(), "\n")
		lines = append(lines, severityTones[finding.Severity].wrap(head, width)...)
		lines = append(lines, plain.wrapAll("", strings.Split(body, "\n"), width)...)
	}
	return lines
}

// reportLines is a report as the command prints it, but fitted to a width.
func reportLines(r report.Report, width int) []string {
	title := func(text string) []string {
		if text == "" {
			return nil
		}
		return strong.wrap(text, width)
	}
	blocks := [][]string{title(r.Title)}
	for _, fact := range r.Facts {
		blocks[0] = append(blocks[0], plain.wrap("  "+fact.Name+": "+fact.Value.String(), width)...)
	}
	for _, table := range r.Tables {
		rows := make([]gridRow, len(table.Rows))
		for i, cells := range table.Rows {
			rows[i].cells = cells
		}
		blocks = append(blocks, slices.Concat(title(table.Title), smallTable(width, rows, table.Columns...), plain.wrapAll("  ", table.Notes, width)))
	}
	return paragraphs(append(blocks, findingLines(r.Findings, width), plain.wrapAll("", r.Notes, width))...)
}
