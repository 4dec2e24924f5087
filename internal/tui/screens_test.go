package tui

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
)

func TestFirstScreenNeedsOnlyMetadata(t *testing.T) {
	options := inShop(t)
	for _, file := range dataFiles(t, "shop") {
		must.Succeed(t, os.Remove(file))
	}
	launch(t, options).golden("first-screen")
}

func TestDrillDownScreens(t *testing.T) {
	u := browse(t, inShop(t)).golden("operators")
	u.press("?").golden("help").press("?")
	u.press("i").golden("info").press("esc")
	u.press("enter").golden("states").resize(140, 20).golden("states-wide").resize(80, 24)
	u.press("S").golden("stats").press("esc")
	u.press("t").golden("largest-keys").press("esc")
	u.press("j j enter").golden("rows").resize(140, 20).golden("rows-wide").resize(80, 24)
	u.press("/").answer("value.cents > 20000").press("s").golden("rows-filtered")
	u.press("enter").golden("value").press("E").golden("value-folded")
	u.press("esc a").golden("rows-of-key")
}

func TestRescaleScreens(t *testing.T) {
	u := browse(t, inShop(t)).press("r +").golden("rescale")
	u.press("tab tab tab tab").golden("rescale-lists")
	u.press("o r 2").answer("200").golden("rescale-blocked")
	u.press("m").answer("256").resize(140, 30).golden("rescale-rehashed")
	u.press("Y").sees("stateinspect rescale shop --parallelism 200 --max-parallelism 256")
}

func TestMatchScreens(t *testing.T) {
	u := browse(t, against(inShop(t), changedJob)).golden("match")
	u.press("p").golden("match-pair")
	u.press("enter j x").golden("match-decided")
}

func TestFindingsScreen(t *testing.T) {
	browse(t, inShop(t)).press("f").golden("findings")
}

// rewriteShop writes the demo savepoint with edits to another directory.
func rewriteShop(t *testing.T, to string, edits ...savepoint.Edit) {
	t.Helper()
	sp, err := savepoint.Open(t.Context(), "shop", nil)
	must.Succeed(t, err)
	_, err = sp.Rewrite(t.Context(), to, edits...)
	must.Succeed(t, err)
}

func importRow(state, kind, rest string) savepoint.Edit {
	row := fmt.Sprintf(`{"operator":"%s","state":%q,"kind":%q,%s}`, savepoint.IDOf("orders"), state, kind, rest)
	return savepoint.ImportRows("rows", func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(row)), nil })
}

const changedCart = `"value":{"cents":1,"coupon":"FREE","currency":"EUR","items":4,"stage":"CHECKOUT","updated":"2023-11-14T22:14:50.049Z"}`

func TestDiffScreens(t *testing.T) {
	options := inShop(t)
	options.Newer = "later"
	rewriteShop(t, "later", savepoint.DeleteRows(savepoint.Query{Operator: "orders", Keys: []string{"ada-112"}}),
		importRow("cart", "value", `"key":"ada-112",`+changedCart), importRow("cart", "value", `"key":"zoe-1",`+changedCart))
	u := browse(t, options).golden("diff")
	u.press("enter").golden("diff-rows")
	u.press("enter").sees("(newer)", `coupon "FREE"`)
	u.press("d t enter").sees(`"zoe-1" (newer)`)
}

func TestPickerScreen(t *testing.T) {
	inShop(t)
	for i, dir := range []string{"all/savepoints/savepoint-1a2b", "all/job/chk-7", "all/job/chk-8"} {
		rewriteShop(t, dir, savepoint.CheckpointID(int64(6+i)))
		must.Succeed(t, os.Chtimes(dir+"/_metadata", time.Time{}, time.Date(2026, time.March, 1+i, 9, 30, 0, 0, time.UTC)))
	}
	must.Succeed(t, os.MkdirAll("all/job/chk-9", 0o755))
	u := browse(t, Options{Path: "all"}).press("space j").golden("picker")
	u.press("enter").sees("chk-7 → chk-8", "No difference")
	u.press("esc esc j enter").sees("all › savepoint-1a2b", "savepoint 6")
}

func TestDirectoryWithoutSnapshots(t *testing.T) {
	if err := browse(t, Options{Path: t.TempDir()}).b.failure; err == nil || !strings.Contains(err.Error(), "holds no snapshot") {
		t.Errorf("the browser ended with %v", err)
	}
}

func dataFiles(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(dir + "/*-*")
	must.Succeed(t, err)
	return files
}

// damageShop removes the file of the first subtask of orders, which is the larger, and gives the files fixed names.
func damageShop(t *testing.T) {
	t.Helper()
	var largest fs.FileInfo
	for _, file := range dataFiles(t, "shop") {
		info, err := os.Stat(file)
		if must.Succeed(t, err); largest == nil || info.Size() > largest.Size() {
			largest = info
		}
	}
	must.Succeed(t, os.Remove("shop/"+largest.Name()))
	data, err := os.ReadFile("shop/_metadata")
	must.Succeed(t, err)
	fixed := regexp.MustCompile(`[0-9a-f]`).ReplaceAllString(largest.Name(), "0")
	must.Succeed(t, os.WriteFile("shop/_metadata", []byte(strings.ReplaceAll(string(data), largest.Name(), fixed)), 0o644))
}

func TestDamageShowsInItsPlace(t *testing.T) {
	options := inShop(t)
	damageShop(t)
	u := browse(t, options).golden("damaged-operators")
	u.press("enter").golden("damaged-states")
	u.press("enter").golden("damaged-rows")
	u.press("j enter").sees("value Purchase")
	u.press("r").sees("its files are damaged")
	u.press("o j r").sees("revenue", "1 blocker", "KEY GROUPS")
	u.press("f").sees("Not found whole").press("enter").sees("› findings › orders")
}

func TestStoredTextIsEscapedAndAligned(t *testing.T) {
	inShop(t)
	rewriteShop(t, "odd", savepoint.RenameState("orders", "history", "hist\x1b[2J\u202e"), savepoint.RenameUID("revenue", "売上\x07"),
		importRow("cart", "value", `"key":"顧客😀\u001b]0;x\u0007\u009b",`+changedCart))
	u := browse(t, Options{Path: "odd"}).golden("escapes-operators")
	u.press("enter enter Y").sees(`--state $'hist\x1b[2J\u202e'`).press("o")
	u.press(":").answer(`"顧客😀\u001b]0;x\u0007\u009b"`).press("enter").golden("escapes-value")
}
