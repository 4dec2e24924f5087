// Package storagetest checks that a [storage.Store] keeps its contract.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// largeSize spans several parts of an upload, and several requests of a read.
const largeSize = 17<<20 + 12345

// Run tests a store, in subtests that write below dir.
func Run(t *testing.T, store storage.Store, dir string) {
	t.Helper()
	for _, c := range []struct {
		name string
		test func(*testing.T, storage.Store, string)
	}{
		{"ranges", testRanges},
		{"large", testLarge},
		{"missing", testMissing},
		{"names", testNames},
		{"list", testList},
		{"whole-or-nothing", testWholeOrNothing},
		{"copy", testCopy},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, store, storage.Join(dir, c.name)) })
	}
}

// Noise returns bytes that never repeat, the same on every call.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Put writes a file, or fails the test.
func Put(tb testing.TB, store storage.Store, location string, data []byte) {
	tb.Helper()
	must.Succeed(tb, storage.Copy(tb.Context(), storage.InMemory("test data", data), store, location))
}

// Expect fails the test unless a file holds exactly want.
func Expect(tb testing.TB, store storage.Store, location string, want []byte) {
	tb.Helper()
	must.Succeed(tb, compareRange(tb.Context(), store, location, want, 0, math.MaxInt64))
}

func compareRange(ctx context.Context, store storage.Store, location string, whole []byte, offset, length int64) error {
	body, err := store.Read(ctx, location, offset, length)
	if err != nil {
		return err
	}
	defer body.Close()
	want := whole[min(offset, int64(len(whole))):]
	want = want[:min(length, int64(len(want)))]
	got := bytes.NewBuffer(make([]byte, 0, len(want)+bytes.MinRead))
	if _, err := got.ReadFrom(body); err != nil {
		return err
	}
	if !bytes.Equal(got.Bytes(), want) {
		return fmt.Errorf("%s, %d bytes at %d: got %d bytes that differ from the %d expected", location, length, offset, got.Len(), len(want))
	}
	return nil
}

// listing returns the sorted names below dir, with a slash after each directory.
func listing(t *testing.T, store storage.Store, dir string, recursive bool) []string {
	t.Helper()
	var names []string
	for info, err := range store.List(t.Context(), dir, recursive) {
		must.Succeed(t, err)
		name := strings.TrimPrefix(info.Location, storage.Join(dir)+"/")
		if info.IsDir {
			name += "/"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func expectListing(t *testing.T, store storage.Store, dir string, recursive bool, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, listing(t, store, dir, recursive)); diff != "" {
		t.Errorf("listing of %s (-want +got):\n%s", dir, diff)
	}
}

func testRanges(t *testing.T, store storage.Store, dir string) {
	for _, size := range []int64{0, 1, 70_000} {
		file, data := storage.Join(dir, fmt.Sprint(size)), Noise(int(size))
		Put(t, store, file, data)
		info, err := store.Stat(t.Context(), file)
		must.Succeed(t, err)
		if info.Location != file || info.Size != size || info.IsDir || time.Since(info.Modified).Abs() > time.Hour {
			t.Errorf("Stat of %d new bytes: %+v", size, info)
		}
		for _, r := range [][2]int64{{0, size}, {0, 0}, {0, 1}, {size / 2, 10}, {size / 2, size}, {size, 5}, {size + 9, 5}, {0, 5 << 20}} {
			must.Succeed(t, compareRange(t.Context(), store, file, data, r[0], r[1]))
		}
	}
}

func testLarge(t *testing.T, store storage.Store, dir string) {
	file, data := storage.Join(dir, "file"), Noise(largeSize)
	Put(t, store, file, data)
	var readers errgroup.Group
	for _, r := range [][2]int64{{0, largeSize}, {1, 4 << 20}, {9<<20 + 7, math.MaxInt64}, {largeSize - 4<<20, 4<<20 + 1}} {
		readers.Go(func() error { return compareRange(t.Context(), store, file, data, r[0], r[1]) })
	}
	must.Succeed(t, readers.Wait())
}

func testMissing(t *testing.T, store storage.Store, dir string) {
	ctx, present := t.Context(), storage.Join(dir, "present")
	Put(t, store, present, []byte("x"))
	expectMissing := func(operation, location string, err error) {
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), storage.Base(location)) {
			t.Errorf("%s %s: got %v, want an ErrNotExist that names it", operation, location, err)
		}
	}
	for _, name := range []string{"absent", "pres", "absent/below"} {
		location := storage.Join(dir, name)
		_, err := store.Stat(ctx, location)
		expectMissing("Stat", location, err)
		expectMissing("Read", location, compareRange(ctx, store, location, nil, 0, 1))
		expectMissing("Remove", location, store.Remove(ctx, location))
		err = nil
		for _, err = range store.List(ctx, location, false) { //nolint:revive // Only the last error matters.
		}
		expectMissing("List", location, err)
	}
	_, err := store.Stat(ctx, present+"/below")
	expectMissing("Stat", "below", err)
	must.Succeed(t, store.Remove(ctx, present))
	_, err = store.Stat(ctx, present)
	expectMissing("Stat after Remove", present, err)
}

func testNames(t *testing.T, store storage.Store, dir string) {
	names := []string{"_metadata", "a b+c=d&e", "größe-状态"}
	for _, name := range names {
		file := storage.Join(dir, "first", name)
		Put(t, store, file, []byte(name))
		copied := storage.Join(dir, "second", name)
		must.Succeed(t, storage.Copy(t.Context(), storage.Blob{Store: store, Location: file, Size: int64(len(name))}, store, copied))
		Expect(t, store, copied, []byte(name))
	}
	expectListing(t, store, storage.Join(dir, "second"), false, names...)
}

func testList(t *testing.T, store storage.Store, dir string) {
	for _, name := range []string{"job/chk-1/_metadata", "job/chk-10/_metadata", "job/shared/a/b", "job/top", "job2/other"} {
		Put(t, store, storage.Join(dir, name), []byte(name))
	}
	job := storage.Join(dir, "job")
	expectListing(t, store, job+"/", false, "chk-1/", "chk-10/", "shared/", "top")
	expectListing(t, store, job, true, "chk-1/_metadata", "chk-10/_metadata", "shared/a/b", "top")
	expectListing(t, store, job+"/chk-1", true, "_metadata")
	for info, err := range store.List(t.Context(), job, true) {
		if must.Succeed(t, err); info.Size != int64(len(info.Location)-len(dir+"/")) || time.Since(info.Modified).Abs() > time.Hour {
			t.Errorf("listed as %+v", info)
		}
		break
	}
	if info, err := store.Stat(t.Context(), job); err != nil || !info.IsDir {
		t.Errorf("Stat of a directory: %+v, %v", info, err)
	}
}

func testWholeOrNothing(t *testing.T, store storage.Store, dir string) {
	file, old := storage.Join(dir, "file"), []byte("old")
	Put(t, store, file, old)
	begin := func(ctx context.Context, data []byte) storage.Writer {
		w, err := store.Create(ctx, file)
		must.Succeed(t, err)
		_, err = w.Write(data)
		must.Succeed(t, err)
		Expect(t, store, file, old)
		return w
	}
	for _, data := range [][]byte{[]byte("small"), Noise(largeSize / 2)} {
		aborted := begin(t.Context(), data)
		aborted.Abort()
		if aborted.Commit() == nil {
			t.Error("Commit succeeded after Abort")
		}
		ctx, cancel := context.WithCancel(t.Context())
		interrupted := begin(ctx, data)
		cancel()
		if err := interrupted.Commit(); !errors.Is(err, context.Canceled) {
			t.Errorf("Commit after an interrupt: %v", err)
		}
		Expect(t, store, file, old)
	}
	w := begin(t.Context(), []byte("newer"))
	must.Succeed(t, w.Commit())
	w.Abort()
	Expect(t, store, file, []byte("newer"))
	expectListing(t, store, dir, true, "file")
}

func testCopy(t *testing.T, store storage.Store, dir string) {
	source, data := storage.Join(dir, "source"), Noise(100_000)
	Put(t, store, source, data)
	for _, r := range [][2]int64{{0, 100_000}, {0, 10}, {500, 99_500}, {7, 0}} {
		target := storage.Join(dir, "target")
		must.Succeed(t, storage.Copy(t.Context(), storage.Blob{Store: store, Location: source, Start: r[0], Size: r[1]}, store, target))
		Expect(t, store, target, data[r[0]:][:r[1]])
	}
	err := storage.Copy(t.Context(), storage.Blob{Store: store, Location: source, Size: 100_001}, store, storage.Join(dir, "never"))
	if truncated, ok := errors.AsType[*storage.TruncatedError](err); !ok || truncated.End != 100_000 {
		t.Errorf("copy of a file that is too short: %v", err)
	}
	expectListing(t, store, dir, true, "source", "target")
}
