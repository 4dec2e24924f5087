//go:build e2e && linux

package faults_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

func TestSignalsLeaveTheOutputWholeOrAbsent(t *testing.T) {
	b := newBench(t, flinktest.Binary(t))
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			random, undisturbed := newRandom(t), t.TempDir()
			var took []time.Duration
			for _, line := range j.lines(b.source, undisturbed) {
				start := time.Now()
				finish(t, b.command(t, line...))
				took = append(took, time.Since(start))
			}
			want, _ := b.read(t, j, undisturbed)
			for range *rounds {
				for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM} {
					step := random.IntN(len(took))
					// A run that ends before its signal proves nothing, so the next gets less time.
					for delay := time.Duration(random.Int64N(int64(took[step]))); !b.strike(t, j, step, signal, delay, want); {
						delay = delay * 2 / 3
					}
				}
			}
		})
	}
}

// strike sends a signal to one step of a job, and reports whether that was still running.
func (b *bench) strike(t *testing.T, j job, step int, signal syscall.Signal, delay time.Duration, want content) (struck bool) {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	lines := j.lines(b.source, dir)
	b.finishAll(t, lines[:step])
	cmd := b.command(t, lines[step]...)
	must.Succeed(t, cmd.Start())
	defer time.AfterFunc(delay, func() { _ = cmd.Process.Signal(signal) }).Stop()
	if cmd.Wait() == nil {
		return false
	}
	t.Logf("step %d was %s after %s, and left %d entries", step, signal, delay, len(entries(t, dir)))
	// The others kill too, if they come before the program has started.
	status, said := cmd.ProcessState.Sys().(syscall.WaitStatus), fmt.Sprint(cmd.Stderr)
	if status.Signal() != signal && (status.ExitStatus() != 130 || said != "stateinspect: interrupted\n") {
		t.Errorf("%s: %s", cmd.ProcessState, said)
	}
	if signal != syscall.SIGKILL {
		expectNoLitter(t, j, dir)
	}
	b.recover(t, j, dir, lines[step:], want)
	return true
}
