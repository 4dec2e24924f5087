package rocks

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stateinspect/stateinspect/internal/must"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// withoutChecksums rewrites a table to have none, so that mutations reach the decoders behind them.
func withoutChecksums(f *testing.F, file *tableFile, content []byte) []byte {
	t, err := file.load(f.Context())
	must.Succeed(f, err)
	metaindex, index, err := t.readFooter(f.Context())
	must.Succeed(f, err)
	data, err := t.dataIndex(f.Context(), keyRange{})
	must.Succeed(f, err)
	blocks := slices.Concat([]handle{metaindex, index}, t.index.blocks, data.blocks)
	for _, h := range t.metaBlocks {
		blocks = append(blocks, h)
	}
	content = bytes.Clone(content)
	for _, h := range blocks {
		clear(content[h.end()-4 : h.end()])
	}
	content[len(content)-footerSize] = checksumNone
	return content
}

func FuzzTable(f *testing.F) {
	s := loadSample(f, "rocksdb-8.10", "mixed")
	for _, family := range s.db(f).Families() {
		if len(family.runs) > 0 {
			file := family.runs[len(family.runs)-1][0]
			f.Add(withoutChecksums(f, file, s.contents[file.Name]))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file := &tableFile{
			File: File{Name: "000001.sst", Blob: storage.InMemory("fuzz", content)},
			size: int64(len(content)), largest: internalKey{user: []byte{0xff}},
		}
		family := &Family{runs: [][]*tableFile{{file}, {file}}}
		_, scanErr := scanAll(t.Context(), family, []byte{1}, []byte{12})
		sizes, err := family.EstimateSizes(t.Context(), [][]byte{{8}})
		if err == nil && sizes[0]+sizes[1] != family.StoredBytes() {
			t.Errorf("the estimates %v do not add up to %d", sizes, family.StoredBytes())
		}
		for _, err := range []error{scanErr, err, file.check(t.Context())} {
			if err != nil && !strings.Contains(err.Error(), file.Name) {
				t.Errorf("%q does not name the file", err)
			}
		}
	})
}

func FuzzManifest(f *testing.F) {
	for _, file := range loadSample(f, "rocksdb-8.10", "xxhash").files() {
		if strings.HasPrefix(file.Name, "MANIFEST") {
			must.Succeed(f, readRecords(f.Context(), file, func(_ int64, record []byte) error {
				f.Add(bytes.Clone(record))
				return nil
			}))
		}
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		body := append([]byte{fragmentWhole}, record...)
		header := binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(nil, maskedCRC(body)), uint16(len(record)))
		for _, log := range [][]byte{record, append(header, body...)} {
			_, err := readManifest(t.Context(), File{Name: "MANIFEST-1", Blob: storage.InMemory("fuzz", log)})
			if err != nil && !strings.Contains(err.Error(), "MANIFEST-1") {
				t.Errorf("%q does not name the file", err)
			}
		}
	})
}
