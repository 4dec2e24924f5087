package layout

import (
	"bytes"
	"strings"
	"testing"
)

func TestHeaderPastTheLimitIsRefused(t *testing.T) {
	opener, handle := keyGroupsIn(make([]byte, maxHeaderSize+2), 0, maxHeaderSize+1)
	if _, err := opener.OpenKeyed(t.Context(), handle, 128); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestHeapSearchEndsAtItsLimit(t *testing.T) {
	for size, wantHidden := range map[int]bool{1 << 10: false, maxResync: true} {
		source, _ := heapOfCustomValues(t, 128, 1, []string{customSnapshot, longSnapshot}, func() []byte { return bytes.Repeat([]byte{0xff}, size) })
		if _, hidden := scanAll(t, source); hidden > 0 != wantHidden {
			t.Errorf("behind a value of %d bytes, %d losses are reported", size, hidden)
		}
	}
}
