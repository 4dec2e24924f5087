package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These are the limits of docs/limits.md on what a user gives. Those within a snapshot are tested beside their parsers.
func TestInputPastALimitIsRefused(t *testing.T) {
	demo := demoPath(t)
	file := func(text string) string {
		name := filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	huge := file("")
	if err := os.Truncate(huge, 64<<20+1); err != nil {
		t.Fatal(err)
	}
	var uids, nodes strings.Builder
	for n := range 10_001 {
		fmt.Fprintln(&uids, n)
		fmt.Fprintf(&nodes, `,{"id":%d,"pact":"Operator","parallelism":1}`, n+1)
	}
	nested := func(open, inner, end string) string {
		const levels = 100_000
		return strings.Repeat(open, levels) + inner + strings.Repeat(end, levels)
	}
	migrate := func(edit ...string) []string {
		return append([]string{"migrate", demo, "--output", filepath.Join(t.TempDir(), "out"), "--dry-run"}, edit...)
	}
	script := func(body string) []string {
		return migrate("--state", "cart", "--script", file("def transform(row):\n  "+body+"\n  return row\n"))
	}
	for name, c := range map[string]struct {
		line []string
		says string
	}{
		"large job":         {[]string{"check", demo, "--against", huge}, "64 MiB"},
		"many uids":         {[]string{"check", demo, "--against", file(uids.String())}, "10,000"},
		"many nodes":        {[]string{"check", demo, "--against", file(`{"nodes":[` + nodes.String()[1:] + `]}`)}, "10,000"},
		"deep job":          {[]string{"check", demo, "--against", file(`{"nodes":` + nested("[", "", "]") + `}`)}, "depth"},
		"large plan":        {migrate("--plan", huge), "16 MiB"},
		"deep plan":         {migrate("--plan", file("version: 1\nedits: "+nested("[", "", "]"))), "depth"},
		"large script":      {migrate("--script", huge), "16 MiB"},
		"deep script":       {script("x = " + nested("(", "1", ")")), "nest"},
		"deep result":       {script("for _ in range(300): row.value.coupon = [row.value.coupon]"), "nest"},
		"long range":        {script("range(20000001)"), "20000000"},
		"large descriptors": {[]string{"info", demo, "--proto", huge}, "64 MiB"},
		"deep row":          {migrate("--import", file(`{"value":`+nested("[", "", "]")+"}")), "256"},
		"deep key type":     {[]string{"keygroup", "--type", nested("tuple<", "int", ">"), "1"}, "256"},
		"deep filter":       {[]string{"dump", demo, "--where", nested("(", "key", ")")}, "nest"},
		"long repetition":   {[]string{"dump", demo, "--where", `state * 2000000 == ""`}, "1048576"},
		"many key groups":   {migrate("--max-parallelism", "32769"), "32768"},
	} {
		t.Run(name, func(t *testing.T) {
			if o := stateinspect(t, c.line...).want(t, exitCannotRun, c.says); len(o.stderr) > 1000 {
				t.Errorf("the message has %d bytes: %.1000s", len(o.stderr), o.stderr)
			}
		})
	}
}
