package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/export"
	"github.com/stateinspect/stateinspect/savepoint/filter"
)

func init() { verbs = append(verbs, dumpVerb) }

var dumpFormats = []string{string(export.FormatJSONLines), string(export.FormatCSV), string(export.FormatParquet)}

type dump struct {
	*app
	query                 savepoint.Query
	limits                export.Options
	where, format, output string
	filter                *filter.Filter
	sharded               sharding
}

func dumpVerb(a *app) *cobra.Command {
	d := &dump{app: a}
	cmd := &cobra.Command{
		Use:     "dump PATH",
		GroupID: groupLook,
		Short:   "Print the rows, or export them as JSON Lines, CSV or Parquet",
		Long: `Print the rows, one JSON object a line, or export them.

EXPR is a Starlark expression over a row's fields. A row that lacks a field which EXPR
reads does not match. A stored null is None.

DEST is a new directory, which gets a file for each state, or a new file: any name for
JSON Lines, *.csv, or *.parquet for one state. It may be a URI.`,
		Example: `  stateinspect dump backups/savepoint-1a2b --limit 10
  stateinspect dump backups/savepoint-1a2b --operator orders --key user-17
  stateinspect dump backups/savepoint-1a2b --where 'state == "cart" and value.cents > 100'
  stateinspect dump backups/savepoint-1a2b --format parquet --output tables`,
		Args:    takes("PATH"),
		PreRunE: func(cmd *cobra.Command, _ []string) error { return d.checkFlags(cmd.Flags().Changed) },
		RunE:    a.onSnapshot(d.run),
	}
	a.addQueryFlags(cmd, &d.query)
	d.sharded.addFlags(cmd, "check that all `N` pieces are in DEST, and write _SUCCESS")
	flags := cmd.Flags()
	flags.StringArrayVar(&d.query.Keys, "key", nil, "only the rows of `KEY`, written as dump prints it; a string needs no quotes")
	flags.StringVar(&d.where, "where", "", "only the rows for which `EXPR` holds")
	flags.Int64Var(&d.limits.Limit, "limit", 0, "stop after `N` rows")
	flags.StringVar(&d.format, "format", "", "`FORMAT` is jsonl, csv or parquet (default: the extension of DEST, or jsonl)")
	flags.StringVarP(&d.output, "output", "o", "", "write to `DEST`, not to stdout")
	flags.BoolVar(&d.query.Raw, "raw", false, "show connector state as the bytes that Flink stored")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(dumpFormats, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (d *dump) checkFlags(given func(flag string) bool) (err error) {
	if !given("format") {
		d.format = strings.TrimPrefix(path.Ext(d.output), ".")
		if d.json || !slices.Contains(dumpFormats, strings.ToLower(d.format)) {
			d.format = string(export.FormatJSONLines)
		}
	}
	switch d.format = strings.ToLower(d.format); {
	case !slices.Contains(dumpFormats, d.format):
		return fmt.Errorf("--format takes jsonl, csv or parquet, not %q", d.format)
	case d.json && d.format != string(export.FormatJSONLines):
		return fmt.Errorf("--json asks for JSON Lines, and --format for %s. Give one of them", d.format)
	case given("limit") && d.limits.Limit < 1:
		return errors.New("--limit must be at least 1")
	case given("output") && d.output == "":
		return errors.New("--output is empty")
	case d.format == string(export.FormatParquet) && d.toStdout():
		return errors.New("--format parquet writes a file for each state, so it needs --output DIR")
	case d.sharded.finish && (d.toStdout() || given("limit")):
		return errors.New("--finish needs the --output that the pieces had, and takes no --limit")
	case given("where"):
		if d.filter, err = filter.Compile(d.where); err != nil {
			return fmt.Errorf("--where: %w", err)
		}
	}
	if d.format == string(export.FormatParquet) {
		d.options.Store = storeWithin(d.options.Memory / 2) // The row groups have the other half.
	}
	return nil
}

func (d *dump) toStdout() bool { return d.output == "" || d.output == "-" }

func (d *dump) run(ctx context.Context, sp *savepoint.Savepoint) error {
	if d.query.Shard = d.sharded.Shard; d.filter != nil {
		d.query = d.filter.Apply(ctx, sp, d.query)
	}
	result, err := d.export(ctx, sp)
	if err != nil {
		return err
	}
	d.stopProgress()
	if !d.toStdout() {
		d.note(fmt.Sprintf("Wrote %s in %s to %s", report.Counted(result.Rows, "row"), report.Counted(int64(len(result.Files)), "file"), d.output))
	}
	if result.Overflowed > 0 {
		d.note(fmt.Sprintf(`The column "overflow" has the exact JSON for %s that the other columns cannot hold as stored.`, report.Counted(result.Overflowed, "row")))
	}
	if d.filter != nil && d.filter.OpaqueRows() > 0 {
		d.note(fmt.Sprintf("--where passed over %s, as it cannot look inside an opaque value.", report.Counted(d.filter.OpaqueRows(), "row")))
	}
	if d.filter != nil && result.Rows == 0 && d.filter.Misfit() != "" {
		d.note(fmt.Sprintf("No row matches. To some, --where does not apply: %s.", d.filter.Misfit()))
	}
	return d.showAside(result.Findings)
}

func (d *dump) export(ctx context.Context, sp *savepoint.Savepoint) (export.Result, error) {
	if out := (export.Output{Location: d.output, Format: export.Format(d.format), Tag: d.where}); d.sharded.finish {
		return export.Finish(ctx, sp, d.query, out)
	} else if !d.toStdout() {
		return export.Save(ctx, sp, d.query, out, d.limits)
	}
	if isTerminal(d.stdout) {
		d.stopProgress()
	}
	widenPipe(d.stdout)
	if d.format == string(export.FormatCSV) {
		return export.CSV(ctx, sp, d.query, d.stdout, d.limits)
	}
	return export.JSONLines(ctx, sp, d.query, d.stdout, d.limits)
}
