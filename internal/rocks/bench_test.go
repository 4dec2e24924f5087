package rocks

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

var benchDirectory = flag.String("db", "", "a RocksDB directory for BenchmarkScan, in place of the small sample")

func BenchmarkScan(b *testing.B) {
	files := loadSample(b, "rocksdb-8.10", "many-files").files()
	if *benchDirectory != "" {
		files = listDirectory(b, *benchDirectory)
	}
	db, err := Open(b.Context(), files)
	must.Succeed(b, err)
	b.ReportAllocs()
	entries := 0
	for b.Loop() {
		for _, family := range db.Families() {
			it := family.Scan(b.Context(), nil, nil)
			for it.Next() {
				entries++
			}
			must.Succeed(b, it.Err())
			it.Close()
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(entries), "ns/entry")
}

func listDirectory(b *testing.B, dir string) []File {
	entries, err := os.ReadDir(dir)
	must.Succeed(b, err)
	var files []File
	for _, entry := range entries {
		info, err := entry.Info()
		must.Succeed(b, err)
		blob := storage.Blob{Store: storage.Local{}, Location: filepath.Join(dir, entry.Name()), Size: info.Size()}
		files = append(files, File{Name: entry.Name(), Blob: blob})
	}
	return files
}
