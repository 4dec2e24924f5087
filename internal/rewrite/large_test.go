package rewrite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// The sizes lie on both sides of a reader's window and of a batch.
func TestLargeValuesKeepTheirBytes(t *testing.T) {
	var rows strings.Builder
	for i, size := range []int{200 << 10, 300 << 10, 1200 << 10} {
		text := strings.Repeat(fmt.Sprint(i, "abcdefg"), size/8)
		fmt.Fprintf(&rows, `{"operator":"orders","state":"cart","key":"k%d","value":{"cents":1,"coupon":%q,"currency":"","items":1,"stage":"CHECKOUT","updated":null}}`+"\n", i, text)
		fmt.Fprintf(&rows, `{"operator":"orders","state":"quantities","key":"k%d","map_key":%q,"value":1,"last_access":1}`+"\n", i, text)
	}
	sp := rewrite(t, fixture(t, demo), importing(rows.String()))
	want, rules := rowsOf(t, sp), flinktest.Rules{Keep: keyed, Ignore: []string{"subtask", "key_group"}}
	compressed := rewrite(t, sp, savepoint.MaxParallelism("", 1000), savepoint.Compress())
	expectRows(t, want, rowsOf(t, rewrite(t, compressed, savepoint.Parallelism("", 1))), rules)

	added := savepoint.Field{Operator: "orders", State: "cart", Path: "rank"}
	widened := rewrite(t, sp, savepoint.AddField(added, "int", "7"))
	expectRows(t, want, rowsOf(t, rewrite(t, widened, savepoint.DropField(added))), rules)

	files, err := filepath.Glob(filepath.Join(sp.Dir, "*-*"))
	must.Succeed(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must.Succeed(t, err)
		if at := strings.Index(string(data), "2abcdefg2abcdefg"); at >= 0 {
			must.Succeed(t, os.Truncate(file, int64(at+600<<10)))
		}
	}
	expectRefusal(t, open(t, sp.Dir), "has no data at byte", savepoint.MaxParallelism("", 1000))
	expectRefusal(t, open(t, sp.Dir), "has no data at byte", savepoint.AddField(added, "int", "7"))
}

func TestOperatorStateBeyondTheBudget(t *testing.T) {
	var rows strings.Builder
	for i := range 3000 {
		text := strings.Repeat(fmt.Sprint(i), 50)
		fmt.Fprintf(&rows, `{"operator":"shipping","state":"parcels","subtask":%d,"value":%q}`+"\n", i%2, text)
		fmt.Fprintf(&rows, `{"operator":"fraud-rules","state":"limits","subtask":%d,"map_key":%q,"value":%d}`+"\n", i%2, text, i)
	}
	source, all := flinktest.Load(t, demo).Snapshot(), edits{importing(rows.String()), savepoint.Parallelism("", 3)}
	got := rowsOf(t, rewrite(t, withTinyMemory(t, source, unsynced{storage.Local{}}), all...))
	expectRows(t, rowsOf(t, rewrite(t, open(t, source), all...)), got, flinktest.Rules{})
	if n := strings.Count(string(got), `"state":"parcels"`) - strings.Count(string(rowsOf(t, open(t, source))), `"state":"parcels"`); n != 3000 {
		t.Errorf("the list has grown by %d elements", n)
	}
}
