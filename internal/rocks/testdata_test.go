package rocks

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

var engines = []string{"rocksdb-5.17", "rocksdb-6.20", "rocksdb-8.10", "forst-0.1.8"}

type pair struct{ Key, Value string }

// sample is a database from testdata/generate.sh. It is also the store of its own files, and
// counts what is asked of it.
type sample struct {
	storage.Store
	contents map[string][]byte
	expected map[string][]pair // by family, as RocksDB's iterator read them

	sync.Mutex
	requests, open, mostOpen int
	requested                int64
}

func loadSample(t testing.TB, engine, name string) *sample {
	t.Helper()
	compressed, err := os.ReadFile("testdata/" + engine + ".tar.gz")
	must.Succeed(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(compressed))
	must.Succeed(t, err)
	s := &sample{contents: map[string][]byte{}, expected: map[string][]pair{}}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return s
		}
		must.Succeed(t, err)
		content, err := io.ReadAll(archive)
		must.Succeed(t, err)
		if dir, file := path.Split(header.Name); dir == "./"+name+"/" && file != "" {
			s.contents[file] = content
		} else if file == name+".expected" {
			s.expect(t, string(content))
		}
	}
}

func (s *sample) expect(t testing.TB, listing string) {
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		key, err := hex.DecodeString(fields[1])
		must.Succeed(t, err)
		value, err := hex.DecodeString(fields[2])
		must.Succeed(t, err)
		s.expected[fields[0]] = append(s.expected[fields[0]], pair{string(key), string(value)})
	}
}

func (s *sample) files() []File {
	var files []File
	for name, content := range s.contents {
		files = append(files, File{Name: name, Blob: storage.Blob{Store: s, Location: name, Size: int64(len(content))}})
	}
	return files
}

func (s *sample) db(t testing.TB) *DB {
	t.Helper()
	db, err := Open(t.Context(), s.files())
	must.Succeed(t, err)
	return db
}

func (s *sample) Read(_ context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	s.Lock()
	defer s.Unlock()
	s.requests, s.requested, s.open = s.requests+1, s.requested+length, s.open+1
	s.mostOpen = max(s.mostOpen, s.open)
	return sampleStream{io.NewSectionReader(bytes.NewReader(s.contents[location]), offset, length), s}, nil
}

type sampleStream struct {
	io.Reader
	owner *sample
}

func (s sampleStream) Close() error {
	s.owner.Lock()
	defer s.owner.Unlock()
	s.owner.open--
	return nil
}

func scanAll(ctx context.Context, family *Family, lo, hi []byte) ([]pair, error) {
	it := family.Scan(ctx, lo, hi)
	defer it.Close()
	var pairs []pair
	for it.Next() {
		key, value := it.Entry()
		pairs = append(pairs, pair{string(key), string(value)})
	}
	return pairs, it.Err()
}

// readDatabase opens the files and scans every family.
func readDatabase(ctx context.Context, files []File) (map[string][]pair, error) {
	db, err := Open(ctx, files)
	if err != nil {
		return nil, err
	}
	all := map[string][]pair{}
	for _, family := range db.Families() {
		pairs, err := scanAll(ctx, family, nil, nil)
		if err != nil {
			return nil, err
		}
		if pairs != nil {
			all[family.Name] = pairs
		}
	}
	return all, nil
}
