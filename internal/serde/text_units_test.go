package serde

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/wire"
)

func TestUnitsOfEveryScriptAtEveryPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	scripts := [][]uint16{{' '}, {0}, {0xe9}, {0x430}, {0x3042}, {0x4e00}, {0xffe0}, {0xd83d, 0xde00}, {0xd800}, {0xdc00}}
	for range 3000 {
		var stored wire.Writer
		var want []byte
		n, count := 0, random.IntN(400)
		for n < count {
			script := scripts[random.IntN(len(scripts))]
			for range 1 + random.IntN(1<<random.IntN(8)) {
				for _, first := range script {
					unit := first + uint16(random.IntN(32))
					stored.Uvarint(uint64(unit))
					want, n = wire.AppendUnit(want, unit), n+1
				}
			}
		}
		following := random.IntN(100)
		r := wire.NewReader(append(stored.Buf, bytes.Repeat([]byte{0x85}, following)...))
		if got := appendUnits(nil, r, n); !bytes.Equal(got, want) || r.Failed() || r.Remaining() != int64(following) {
			t.Fatalf("%x became %q with %d bytes left (%v), want %q with %d", stored.Buf, got, r.Remaining(), r.Err(), want, following)
		}
	}
}

func TestDamagedUnitsAreRefused(t *testing.T) {
	for lead := range 150 {
		for _, trail := range []int{0, 150} {
			r := wire.NewReader([]byte(strings.Repeat("A", lead) + "\xbd\xb6\x80\x80\xbc\x03" + strings.Repeat("A", trail)))
			if appendUnits(nil, r, lead+2+trail); !r.Failed() || !strings.Contains(r.Err().Error(), "more than three bytes") {
				t.Fatalf("after %d units: got %v", lead, r.Err())
			}
		}
		for _, cut := range []string{"", "\x80", "\x80\x80"} {
			r := wire.NewReader([]byte(strings.Repeat("\x80\x80\x01", lead) + cut))
			if appendUnits(nil, r, lead+1); !r.FailedWith(wire.ErrShort) {
				t.Fatalf("%q after %d units: got %v", cut, lead, r.Err())
			}
		}
	}
}
