package tui

import (
	"bytes"
	"os"
	"testing"

	"github.com/stateinspect/stateinspect/inspect"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/migrate"
)

func TestSavedPlanGivesTheVerdictShown(t *testing.T) {
	u := browse(t, against(inShop(t), changedJob)).sees("Verdict: FAILS")
	u.press("p enter j x").sees("2 edits: MAPS")
	u.press("z").sees("1 edit: FAILS")
	u.press("x w enter").sees("stateinspect migrate shop --plan plan.yaml --output DEST")

	text, err := os.ReadFile("plan.yaml")
	must.Succeed(t, err)
	plan, err := migrate.Parse(text)
	must.Succeed(t, err)
	edits, err := plan.Edits(t.Context(), &migrate.Env{Source: u.b.snapshot.sp})
	must.Succeed(t, err)
	rewriteShop(t, "migrated", edits...)
	browse(t, against(Options{Path: "migrated"}, changedJob)).sees("Verdict: MAPS", "matched carts carts 130 KiB")
}

func TestWritingFiles(t *testing.T) {
	u := browse(t, inShop(t)).press("enter :").answer("guest").press("/").answer(`state == "history" and index < 3`)
	u.press("Y").sees(`stateinspect dump shop --operator orders --key guest --where 'state == "history" and index < 3'`)
	u.press("w enter").sees("Wrote 3 rows to rows.jsonl")
	u.press("w enter").sees("rows.jsonl exists already")
	u.press("w").answer("rows.CSV").sees("Wrote 3 rows")
	if text, err := os.ReadFile("rows.CSV"); err != nil || !bytes.Contains(text, []byte(",value.cents,")) {
		t.Errorf("rows.CSV holds %s, %v", text, err)
	}
	u.press("w").answer("shop/rows.jsonl").sees("inside a snapshot")
	if text, err := os.ReadFile("rows.jsonl"); err != nil || bytes.Count(text, []byte(`"key":"guest"`)) != 3 {
		t.Errorf("rows.jsonl holds %s, %v", text, err)
	}

	u.press("o S w enter").sees("Wrote stats.txt")
	stats, err := inspect.CollectStats(t.Context(), u.b.snapshot.sp, savepoint.Query{}, inspect.StatsOptions{Top: defaultTop, AsOf: u.b.options.Now})
	must.Succeed(t, err)
	if text, err := os.ReadFile("stats.txt"); err != nil || string(text) != stats.Report().String() {
		t.Errorf("stats.txt is not what stats prints: %s, %v", text, err)
	}
}

func TestBadAnswersCanBeCorrected(t *testing.T) {
	u := browse(t, inShop(t)).press("enter enter")
	u.press("/").answer("value.cents >").sees("where: value.cents >").answer("value.cnets > 1").sees("no rows", `no field "cnets"`)
	u.press("esc :").answer("#128").sees("from #0 to #127").answer("#24").sees("key group 24")
	u.press("r p").answer("0").sees("from 1 to 32768").answer("4").sees("2 → 4")
}

func TestTablesSortAndFilter(t *testing.T) {
	u := browse(t, inShop(t)).press("s").sees("OPERATOR↓", "› fraud-rules")
	u.press("/ S H I P enter").sees("1 of 6 contain", "› shipping")
	u.press("enter").sees("shop › shipping")
	u.press("esc esc").sees("› shipping", "fraud-rules")
}
