package inspect

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

func TestARankingKeepsWhatASortWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, top := range []int{1, 2, 7, 100, 500, 1000} {
		r, scratch := ranking{top: top}, []byte{}
		var all []keyTotal
		for _, i := range random.Perm(500) {
			total := keyTotal{key: []byte(strconv.Itoa(i)), keyGroup: random.IntN(3), bytes: random.Int64N(20)}
			all, scratch = append(all, total), append(scratch[:0], total.key...)
			total.key = scratch
			r.offer(total)
		}
		if slices.SortFunc(all, byRank); !reflect.DeepEqual(r.ranked(), all[:min(top, len(all))]) {
			t.Errorf("the top %d are %v", top, r.keys)
		}
	}
}
