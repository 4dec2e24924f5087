package spill

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestABufferHoldsWhatASliceWould(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	r := rand.New(source)
	b := Buffer{Memory: 100}
	defer b.Close()
	var want []byte
	for range 500 {
		more := make([]byte, r.IntN(130))
		_, _ = source.Read(more)
		if _, err := b.Write(more); err != nil {
			t.Fatal(err)
		}
		if want = append(want, more...); r.IntN(4) == 0 {
			want = want[:max(len(want)-r.IntN(200), 0)]
			b.Truncate(int64(len(want)))
		}
		end := max(len(want)-r.IntN(50), 0)
		start := max(end-r.IntN(300), 0)
		var got bytes.Buffer
		if err := b.CopyTo(&got, int64(start), int64(end)); err != nil || !bytes.Equal(got.Bytes(), want[start:end]) || b.Size() != int64(len(want)) {
			t.Fatalf("bytes %d to %d of %d differ (%v)", start, end, len(want), err)
		}
	}
}
