//go:build e2e && linux

package faults_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stateinspect/stateinspect/internal/flinktest"
	"github.com/stateinspect/stateinspect/internal/must"
)

// binaryVariable hands the command to the copy of the test that runs in a mount namespace of its own.
const binaryVariable = "STATEINSPECT_FAULTS_BINARY"

// rerunInNamespace runs the test again, in a process whose mounts nobody else sees.
func rerunInNamespace(t *testing.T) {
	only := t.Name()
	if _, subtests, given := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); given {
		only += "/" + subtests
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", only, "-test.v", fmt.Sprint("-faults=", *rounds), fmt.Sprint("-fault-seed=", *seed))
	var log strings.Builder
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), binaryVariable+"="+flinktest.Binary(t)), &log, &log
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := child.Start(); err != nil {
		t.Skip("this machine gives a process no mount namespace:", err)
	}
	err := child.Wait()
	t.Log(&log)
	if must.Succeed(t, err); strings.Contains(log.String(), "--- SKIP") {
		t.SkipNow()
	}
}

// A disk is a small file system in memory.
type disk struct{ dir string }

// Of a disk's limits, 0 stands for none. Its own root counts as a file.
type limits struct{ pages, files int }

func (l limits) String() string { return fmt.Sprintf("nr_blocks=%d,nr_inodes=%d", l.pages, l.files) }

var roomy = limits{pages: 1 << 16, files: 1 << 10}

func mount(t *testing.T) disk {
	d := disk{t.TempDir()}
	if err := syscall.Mount("tmpfs", d.dir, "tmpfs", 0, roomy.String()); err != nil {
		t.Skip("this machine refuses to mount a tmpfs:", err)
	}
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(d.dir, 0)) })
	return d
}

func (d disk) resize(t *testing.T, to limits) {
	t.Helper()
	must.Succeed(t, syscall.Mount("tmpfs", d.dir, "tmpfs", syscall.MS_REMOUNT, to.String()))
}

func (d disk) used(t *testing.T) limits {
	var stat syscall.Statfs_t
	must.Succeed(t, syscall.Statfs(d.dir, &stat))
	return limits{int(stat.Blocks - stat.Bfree), int(stat.Files - stat.Ffree)}
}

// expectFull runs a command, and reports whether it failed. If so, it must have said why, and each of texts.
func expectFull(t *testing.T, cmd *exec.Cmd, texts ...string) (failed bool) {
	t.Helper()
	if cmd.Run() == nil {
		return false
	}
	said := fmt.Sprint(cmd.Stderr)
	t.Log(said)
	for _, text := range append(texts, "no space left on device") {
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(said, text) || strings.Count(said, "\n") != 1 {
			t.Errorf("%s, want 2 and one line with %q: %s", cmd.ProcessState, text, said)
		}
	}
	return true
}

func TestFullDisk(t *testing.T) {
	if os.Getenv(binaryVariable) == "" {
		rerunInNamespace(t)
		return
	}
	b := newBench(t, os.Getenv(binaryVariable))
	for _, j := range jobs {
		t.Run("under "+j.name, func(t *testing.T) { b.fillOutput(t, j) })
	}
	t.Run("under TMPDIR", b.fillSpill)
	t.Run("under stdout", b.fillStdout)
}

// fillOutput gives a job too few bytes, too few files, and all but its last page.
func (b *bench) fillOutput(t *testing.T, j job) {
	random, undisturbed := newRandom(t), mount(t)
	b.finishAll(t, j.lines(b.source, undisturbed.dir))
	want, _ := b.read(t, j, undisturbed.dir)
	needs, tooSmall := undisturbed.used(t), []limits{}
	for range *rounds {
		tooSmall = append(tooSmall, limits{1 + random.IntN(needs.pages/2), roomy.files}, limits{roomy.pages, 1 + random.IntN(needs.files-1)})
	}
	nearly := limits{needs.pages - 1, roomy.files}
	for _, size := range append(tooSmall, nearly) {
		t.Run(size.String(), func(t *testing.T) {
			d := mount(t)
			d.resize(t, size)
			lines := j.lines(b.source, d.dir)
			for len(lines) > 0 && !expectFull(t, b.command(t, lines[0]...), d.dir, "Make room") {
				lines = lines[1:]
			}
			if len(lines) > 0 {
				expectNoLitter(t, j, d.dir)
			} else if size != nearly { // Rows in another order may pack tighter.
				t.Errorf("it took %s before, and now fits", needs)
			}
			d.resize(t, roomy)
			b.recover(t, j, d.dir, lines, want)
		})
	}
}

// A limit on the size of files fails a write as a full disk does, and also works where nothing may be mounted.
func TestFileSizeLimit(t *testing.T) {
	b := newBench(t, flinktest.Binary(t))
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			dir := t.TempDir()
			limited := slices.Concat([]string{"-c", `trap '' XFSZ; ulimit -f 64; exec "$@"`, "sh", b.binary}, j.lines(b.source, dir)[0])
			cmd := exec.CommandContext(t.Context(), "sh", limited...)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "file too large") {
				t.Errorf("%s: %s", cmd.ProcessState, out)
			}
			expectNoLitter(t, j, dir)
		})
	}
}

func (b *bench) fillSpill(t *testing.T) {
	random, rehashed, rows := newRandom(t), filepath.Join(t.TempDir(), "rehashed"), filepath.Join(t.TempDir(), "rows.jsonl")
	b.finishAll(t, [][]string{{"migrate", b.source, "--output", rehashed, "--max-parallelism", "1000"}, {"dump", b.source, "--output", rows}})
	for _, j := range []job{rehash, shardedRehash, {"import", "out", "migrate --memory 16MiB --delete-where True --import " + rows, nil, "_metadata"}} {
		t.Run(j.name, func(t *testing.T) {
			undisturbed := t.TempDir()
			b.finishAll(t, j.lines(b.source, undisturbed))
			want, _ := b.read(t, j, undisturbed)
			for range *rounds {
				d, dir, cramped := mount(t), t.TempDir(), *b
				cramped.spill = d.dir
				d.resize(t, limits{1 + random.IntN(250), roomy.files})
				lines := j.lines(b.source, dir)
				if !expectFull(t, cramped.command(t, lines[0]...), "TMPDIR") {
					t.Fatal("nothing was spilled")
				}
				expectNoLitter(t, j, dir)
				d.resize(t, roomy)
				cramped.recover(t, j, dir, lines, want)
			}
		})
	}
	t.Run("diff", func(t *testing.T) {
		d, cramped := mount(t), *b
		cramped.spill = d.dir
		d.resize(t, limits{1 + random.IntN(250), roomy.files})
		if !expectFull(t, cramped.command(t, "diff", b.source, rehashed, "--memory", "16MiB"), "TMPDIR") || len(entries(t, d.dir)) > 0 {
			t.Errorf("nothing was spilled, or %q are left", entries(t, d.dir))
		}
	})
}

// fillStdout is `stateinspect … > file`. No verb may take a lost output for success.
func (b *bench) fillStdout(t *testing.T) {
	random, d, source := newRandom(t), mount(t), " "+b.source
	const pages = 100
	d.resize(t, limits{pages, roomy.files})
	run := func(line string, freePages int) {
		out, err := os.Create(filepath.Join(d.dir, "stdout"))
		must.Succeed(t, err)
		defer out.Close()
		_, err = out.Write(make([]byte, (pages-freePages)*os.Getpagesize()))
		must.Succeed(t, err)
		cmd := b.command(t, strings.Fields(line)...)
		if cmd.Stdout = out; !expectFull(t, cmd, "stdout") {
			t.Errorf("%s exits with 0", line)
		}
	}
	for _, line := range []string{"dump", "dump --format csv", "rescale --parallelism 3 --rows"} {
		run(line+source, random.IntN(pages))
	}
	shop := " " + flinktest.Load(t, "2.3.0-demo-hashmap-canonical").Snapshot()
	kafka := " " + filepath.Join(flinktest.Root(t), "fixtures", "connectors", "savepoints", "2.2.0")
	for _, line := range []string{
		"demo", "completion bash", "keygroup --type string guest", "dump --limit 1" + shop, "info" + shop, "info --json" + shop, "stats" + shop, "lint" + shop,
		"verify" + shop, "files" + shop, "files --paths" + shop, "diff" + shop + shop, "diff --rows" + shop + kafka, "check --against" + shop + shop,
		"rescale --suggest" + shop, "offsets" + kafka, "offsets --csv" + kafka, "migrate --dry-run --output " + t.TempDir() + shop,
	} {
		run(line, 0)
	}
}
