package spill

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSorterIsStableAtEveryBudget(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, budget := range []int64{64, 4 << 10, 1 << 30} { // The first merges runs of runs.
		sorter := NewSorter(budget)
		random := rand.New(rand.NewPCG(1, uint64(budget)))
		for range 2 {
			var want, got [][2]string
			for i := range 5000 {
				key := strings.Repeat("\x00", random.IntN(20)) + strings.Repeat("k", random.IntN(3)) + strings.Repeat("\x00", random.IntN(3))
				want = append(want, [2]string{key, strconv.Itoa(i)})
				if err := sorter.Add([]byte(key), []byte(strconv.Itoa(i))); err != nil {
					t.Fatal(err)
				}
			}
			for record, err := range sorter.Sorted() {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, [2]string{string(record.Key), string(record.Value)})
			}
			slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
			if !slices.Equal(got, want) {
				t.Errorf("with a budget of %d the order is wrong", budget)
			}
			sorter.Reset()
		}
		sorter.Close()
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
}
