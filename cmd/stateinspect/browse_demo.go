package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stateinspect/stateinspect/internal/tui"
)

// offerBrowser ends the demo, if someone is there to answer.
func (a *app) offerBrowser(ctx context.Context) error {
	if stdin, _ := a.stdin.(io.Writer); !isTerminal(stdin) || !isTerminal(a.stdout) {
		return nil
	}
	a.stopProgress()
	fmt.Fprint(a.stdout, "\nExplore it in the browser now? [Y/n] ")
	wanted := make(chan bool, 1)
	go func() {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		wanted <- err == nil && strings.HasPrefix("yes", strings.ToLower(strings.TrimSpace(line)))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case yes := <-wanted:
		if !yes {
			return nil
		}
	}
	// On disk, the commands that the browser copies work as they are.
	temporary, err := os.MkdirTemp("", "stateinspect-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	dir := filepath.ToSlash(filepath.Join(temporary, suggestedDemoDir))
	if err := writeDemo(ctx, a.options.Store, dir); err != nil {
		return err
	}
	return a.browse(ctx, tui.Options{Path: dir, Open: a.open})
}
