package tui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/filter"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

func jsonOf(t *testing.T, row *savepoint.Row, err error) string {
	t.Helper()
	if err != nil {
		return "error"
	}
	text, err := row.AppendJSON(nil)
	must.Succeed(t, err)
	return string(text)
}

// walk reads all pages in one direction, and returns the entries in the order shown.
func walk(t *testing.T, source *rowSource, r request) (all []entry) {
	t.Helper()
	if r.anchor = beforeAll; r.backward {
		r.anchor = afterAll
	}
	for {
		found, err := source.read(t.Context(), r, func(page) {})
		if must.Succeed(t, err); r.backward {
			all = slices.Concat(found.entries, all)
		} else {
			all = append(all, found.entries...)
		}
		if len(found.entries) < r.count {
			return all
		}
		if r.anchor = all[len(all)-1].rank; r.backward {
			r.anchor = all[0].rank
		}
	}
}

func TestPagesHoldWhatDumpPrints(t *testing.T) {
	odd, err := filter.Compile("key_group % 2 == 1")
	must.Succeed(t, err)
	for _, name := range []string{demo, "1.20.1-churn-rocksdb-incremental-rescaled", "1.20.1-churn-hashmap-checkpoint-snappy", "2.3.0-churn-hashmap-checkpoint-changelog-rescaled"} {
		sp, err := savepoint.Open(t.Context(), flinktest.Load(t, name).MetadataFile(), nil)
		must.Succeed(t, err)
		for _, q := range []savepoint.Query{{}, {Filter: odd.NewTest}} {
			var want []string
			for row, err := range sp.Rows(t.Context(), q) {
				want = append(want, jsonOf(t, row, err))
			}
			slices.Sort(want)
			source, err := newRowSource(t.Context(), sp, q, 1<<10)
			must.Succeed(t, err)
			for _, bySize := range []bool{false, true} {
				r := request{bySize: bySize, count: len(want)/7 + 1}
				forward := walk(t, source, r)
				r.backward = true
				if !slices.EqualFunc(forward, walk(t, source, r), func(a, b entry) bool { return a.rank == b.rank && a.cells == b.cells }) {
					t.Errorf("%s, by size %v: the pages differ by direction", name, bySize)
				}
				if bySize && !slices.IsSortedFunc(forward, func(a, b entry) int { return cmp.Compare(b.size, a.size) }) {
					t.Errorf("%s: the rows are not sorted by size", name)
				}
				var got []string
				for i, e := range forward {
					if got = append(got, jsonOf(t, e.row, e.err)); i%97 == 0 {
						if again, err := source.whole(t.Context(), e.position); jsonOf(t, again, err) != got[i] {
							t.Errorf("%s: reading %s again gave another row", name, got[i])
						}
					}
				}
				if slices.Sort(got); len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%s, by size %v: the pages hold %d rows, which are not the %d of the query", name, bySize, len(got), len(want))
				}
			}
		}
	}
}

const hotRows = 3 * windowRows

// writeHotShop adds a snapshot "hot", in which one key, and so one key group, holds several windows of rows.
func writeHotShop(t *testing.T) {
	t.Helper()
	inShop(t)
	var lines strings.Builder
	for i := range hotRows {
		fmt.Fprintf(&lines, `{"operator":"%s","state":"quantities","kind":"map","key":"hot","map_key":"p%05d","value":%d,"last_access":1}`+"\n", savepoint.IDOf("orders"), i, i)
	}
	rewriteShop(t, "hot", savepoint.ImportRows("rows", func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(lines.String())), nil }))
}

func TestEveryDifferingRowIsOnAPage(t *testing.T) {
	writeHotShop(t)
	u := browse(t, Options{Path: "shop", Newer: "hot"}).press("enter")
	for first := 0; first < hotRows; first += diffPageRows {
		u.sees(fmt.Sprintf(`› added "hot" "p%05d"`, first)).press("G").sees(fmt.Sprintf(`› added "hot" "p%05d"`, first+diffPageRows-1)).press("n")
	}
	u.sees("from 4,001 on").press("N").sees("from 2,001 on", `› added "hot" "p02000"`)
}

func TestScrollingThroughOneHugeKeyGroup(t *testing.T) {
	const rows = hotRows
	writeHotShop(t)
	u := browse(t, Options{Path: "hot"}).resize(80, 106).press("t enter")
	w := u.b.top().(*rowsView).window
	scroll := func(key string, from, step int) {
		for at := from + step; at >= 0 && at < rows; at += step {
			e, _ := u.press(key).b.top().(*rowsView).window.current()
			if e.cells[columnValue] != fmt.Sprint(at) || len(w.entries) > windowRows {
				t.Fatalf("%s to row %d came to row %s, in a window of %d", key, at, e.cells[columnValue], len(w.entries))
			}
		}
	}
	scroll("pgdown", 0, 100)
	u.sees("row 5,901 of 6,000")
	scroll("pgup", rows-100, -100)
	u.sees("row 1 of").press("G").sees("row 1 from the end")
	scroll("pgup", rows-1, -100)
	u.sees("row 100 of")
}

// watchedStore counts the reads that start, and those that are still open.
type watchedStore struct {
	storage.Store
	started atomic.Int64
	open    sync.WaitGroup
}

type watchedRead struct {
	io.ReadCloser
	done func()
}

func (s *watchedStore) Read(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	r, err := s.Store.Read(ctx, location, offset, length)
	if err != nil {
		return nil, err
	}
	s.started.Add(1)
	s.open.Add(1)
	return watchedRead{r, sync.OnceFunc(s.open.Done)}, nil
}

func (r watchedRead) Close() error {
	defer r.done()
	return r.ReadCloser.Close()
}

func TestTheNextPageGoesOnFromTheLast(t *testing.T) {
	writeHotShop(t)
	store := &watchedStore{Store: storage.Local{}}
	u := browse(t, Options{Path: "hot", Store: store}).resize(80, 106).press("t enter")
	before := store.started.Load()
	u.press(strings.Repeat("pgdown ", 30)).sees("row 3,001 of")
	if again := store.started.Load() - before; before == 0 || again > 0 {
		t.Errorf("after %d reads, scrolling started %d more", before, again)
	}
	u.press("esc")
	store.open.Wait() // Leaving the view closes the file.
}

func TestLeavingAViewStopsItsScan(t *testing.T) {
	u := browse(t, inShop(t)).press("enter")
	u.hurry("enter")
	w := u.b.top().(*rowsView).window
	u.hurry("esc")
	if u.settle(); w.source != nil || len(w.entries) > 0 {
		t.Error("a closed view took the results of its scan")
	}
}

func TestCountsFillInWhileTheScanRuns(t *testing.T) {
	u := launch(t, inShop(t))
	for orders := u.b.top().(*operatorsView).operators[0]; u.b.snapshot.census.tallies[orders].latest.Load() == nil; {
		select {
		case msg := <-u.messages:
			if u.b.snapshot.census.tallies[orders].latest.Load() == nil {
				u.b.Update(msg)
			}
		case <-time.After(time.Millisecond):
		}
	}
	u.b.Update(tickMsg{})
	u.sees("≥")
}

func TestHugeValuesUnfoldInRanges(t *testing.T) {
	inShop(t)
	coupon := strings.Repeat("é", 200_000) + "END"
	rewriteShop(t, "big", importRow("cart", "value", `"key":"big",`+strings.Replace(changedCart, "FREE", coupon, 1)))
	u := browse(t, Options{Path: "big"}).press("t enter").sees("(large; enter opens it)")
	u.press("y").sees("too large for the clipboard")
	u.press("enter j j enter").sees("[6400…]")
	u.press("G k k k k k k enter G k k k k k k").sees("END")
}
