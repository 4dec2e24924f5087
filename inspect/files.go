package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stateinspect/stateinspect/internal/remedy"
	"github.com/stateinspect/stateinspect/internal/scan"
	"github.com/stateinspect/stateinspect/report"
	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/storage"
)

// FileList is the files that some snapshots need.
type FileList struct {
	// Files has each file once.
	Files []File `json:"files"`
	// Bytes sums the files that are there.
	Bytes    int64            `json:"bytes"`
	Findings []report.Finding `json:"findings"`
}

// FileStatus says how a file stands.
type FileStatus string

// The statuses.
const (
	FileOK         FileStatus = "ok"
	FileMissing    FileStatus = "missing"
	FileWrongSize  FileStatus = "wrong-size"
	FileUnreadable FileStatus = "unreadable"
	FileOrphan     FileStatus = "orphan"
)

// File is one file of a [FileList] or of [Orphans].
type File struct {
	// Path is absolute, or a URI.
	Path string `json:"path"`
	// Bytes is the size that the file has or, if it is not there, should have.
	Bytes  int64      `json:"bytes"`
	Status FileStatus `json:"status"`
	// Stored is the path in _metadata.
	Stored string `json:"stored,omitempty"`
	// Outside is true of a file beyond the savepoint's directory, or the directory of the checkpoint's job.
	Outside bool `json:"outside,omitempty"`
}

// concurrentLookups is how many questions a store is asked at once. It is latency that counts, not cores.
const concurrentLookups = 16

// ListFiles looks for every file that the snapshots need, _metadata included. It reads none of them.
func ListFiles(ctx context.Context, snapshots ...*savepoint.Savepoint) (*FileList, error) {
	list, listed := &FileList{Files: []File{}}, map[string]bool{}
	var faults faultLog
	var notes []report.Finding
	add := func(file File) {
		if listed[file.Path] {
			return
		}
		if listed[file.Path], list.Files = true, append(list.Files, file); file.Status == FileOK || file.Status == FileWrongSize {
			list.Bytes += file.Bytes
		}
	}
	for _, sp := range snapshots {
		add(File{Path: shownPath(sp.MetadataFile), Bytes: sp.MetadataBytes, Status: FileOK})
		var outside []File
		err := lookForFiles(ctx, sp, sp.Files(), &faults, func(file File) {
			if add(file); file.Outside && file.Status == FileOK {
				outside = append(outside, file)
			}
		})
		if err != nil {
			return nil, err
		}
		if len(outside) > 0 {
			notes = append(notes, report.Finding{
				Code: "files-outside", Severity: report.Note,
				Problem: fmt.Sprintf("%s needs %s outside %s, such as %s.", storage.Base(sp.Dir), report.Counted(len(outside), "file"), homeOf(sp), outside[0].Path),
				Remedy:  "Keep those directories, or make a self-contained copy: " + remedy.Migrate(sp),
			})
		}
	}
	list.Findings = append(faults.findings(), notes...)
	return list, nil
}

// lookForFiles gives each of files to visit, in order, and logs those that are not as they should be.
func lookForFiles(ctx context.Context, sp *savepoint.Savepoint, files []savepoint.File, faults *faultLog, visit func(File)) error {
	type outcome struct {
		File
		fault report.Finding
	}
	home := strings.TrimSuffix(homeOf(sp), "/") + "/"
	return scan.Run(ctx, files, concurrentLookups, func(ctx context.Context, wanted savepoint.File) (outcome, error) {
		file, fault := lookForFile(ctx, sp, wanted)
		file.Outside = !strings.HasPrefix(file.Path, home)
		return outcome{file, fault}, ctx.Err()
	}, func(wanted savepoint.File, found outcome) error {
		if visit(found.File); found.Status != FileOK {
			found.fault.Severity, found.fault.Location = report.Error, wanted.Operator.Location("")
			faults.add(found.fault, found.Path)
		}
		return nil
	})
}

const (
	codeFileMissing    = "file-missing"
	codeFileUnreadable = "file-unreadable"

	recopy = "Copy the snapshot again from where Flink wrote it, or restore an earlier one."
	retry  = "Check that you may read it, and try again."
)

func lookForFile(ctx context.Context, sp *savepoint.Savepoint, wanted savepoint.File) (file File, fault report.Finding) {
	file = File{Path: storage.Redact(wanted.Stored), Stored: storage.Redact(wanted.Stored), Bytes: wanted.Bytes, Status: FileOK}
	var info storage.Info
	location, err := sp.Locate(ctx, wanted)
	if err == nil {
		file.Path = shownPath(location)
		info, err = sp.Options().Store.Stat(ctx, location)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir:
		file.Status, fault = FileMissing, report.Finding{
			Code: codeFileMissing, Problem: file.Path + " is missing.",
			Remedy: "Copy the file too, or say where it is with --map-path OLD=NEW. If it is gone, restore an earlier snapshot.",
		}
		if location == "" {
			fault.Problem = sentence(err)
		}
	case err != nil:
		file.Status, fault = FileUnreadable, report.Finding{Code: codeFileUnreadable, Problem: sentence(err), Remedy: retry}
	case info.Size < wanted.Bytes || wanted.Whole && info.Size > wanted.Bytes:
		file.Status, file.Bytes, fault = FileWrongSize, info.Size, report.Finding{
			Code: "file-size", Remedy: recopy,
			Problem: fmt.Sprintf("%s has %d bytes, but _metadata expects %d.", file.Path, info.Size, wanted.Bytes),
		}
	default:
		file.Bytes = info.Size
	}
	return file, fault
}

// homeOf is the directory that one expects a snapshot's files in.
func homeOf(sp *savepoint.Savepoint) string {
	dir := shownPath(sp.Dir)
	if _, ok := checkpointNumber(storage.Base(dir)); ok {
		return storage.Dir(dir)
	}
	return dir
}

// absolute spells a local location the way other programs take it, and reports whether it is one.
func absolute(location string) (_ string, local bool) {
	name, err := storage.LocalPath(location)
	if err == nil {
		name, err = filepath.Abs(name)
	}
	if err != nil {
		return storage.Join(location), false
	}
	return filepath.ToSlash(name), true
}

func shownPath(location string) string {
	location, local := absolute(location)
	if local {
		return location
	}
	return storage.Redact(location)
}

// Report has a table of the files.
func (l *FileList) Report() report.Report {
	table := report.Table{Key: "files", Columns: []string{"STATUS", "SIZE", "PATH"}}
	for _, file := range l.Files {
		table.Add(report.Text(string(file.Status)), report.Bytes(file.Bytes), report.Text(file.Path))
	}
	summary := fmt.Sprintf("%s, %s.", report.Counted(len(l.Files), "file"), report.Bytes(l.Bytes))
	if faulty := slices.DeleteFunc(slices.Clone(l.Files), func(f File) bool { return f.Status == FileOK }); len(faulty) > 0 {
		summary += fmt.Sprintf(" Missing or damaged: %s.", report.Count(len(faulty)))
	}
	return report.Report{Tables: []report.Table{table}, Findings: l.Findings, Notes: []string{summary}}
}
