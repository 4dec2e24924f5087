package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack is only a hint: the sync in Commit reports any failure.
func startWriteBack(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// dropCached frees the pages before end that have reached the disk.
func dropCached(file *os.File, end int64) {
	_ = unix.Fadvise(int(file.Fd()), 0, end, unix.FADV_DONTNEED)
}
