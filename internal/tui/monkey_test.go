package tui

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stateinspect/stateinspect/internal/flinktest"
)

var styling = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Random keys and window sizes, often faster than the scans answer, on a spread of snapshots.
func TestEveryFrameFits(t *testing.T) {
	keys := strings.Fields("enter enter enter enter enter l j j j k g G pgup pgdown esc h s t i S a e E x J K r r f u d o ? + - > < tab p z y Y : / 3 space")
	cases := flinktest.Cases(t)
	for i, c := range cases {
		if i%4 != 0 && c.Name != demo {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(i), 0))
			options := Options{Path: c.MetadataFile(), Newer: cases[(i+1)%len(cases)].MetadataFile()}
			u := launch(t, against(options, changedJob)).press("o")
			for range 120 {
				key := keys[random.IntN(len(keys))]
				if u.b.prompt != nil && random.IntN(2) == 0 {
					key = []string{"esc", "enter"}[random.IntN(2)]
				}
				switch u.hurry(key); random.IntN(10) {
				case 0:
					u.resize(30+random.IntN(130), 8+random.IntN(30))
				case 1, 2, 3, 4, 5:
					u.settle()
				}
				u.checkFrame()
			}
		})
	}
}

func (u *user) checkFrame() {
	u.Helper()
	lines := strings.Split(styling.ReplaceAllString(u.b.View().Content, ""), "\n")
	if len(lines) != u.b.height && len(lines) != 1 {
		u.Fatalf("%d lines in a window of %d:\n%s", len(lines), u.b.height, u.screen())
	}
	for _, line := range lines {
		if widthOf(line) > u.b.width || strings.ContainsFunc(line, unicode.IsControl) {
			u.Fatalf("a window of %d columns has the line %q", u.b.width, line)
		}
	}
}
