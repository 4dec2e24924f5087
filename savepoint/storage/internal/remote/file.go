package remote

import (
	"context"
	"io"
	"math"
	"sync/atomic"
	"time"
)

// Version tells one content of a file from another.
type Version struct {
	Size     int64
	Modified time.Time
	Tag      string // an ETag or generation, where the store has them
}

// File is a remote file that can be requested by range.
type File struct {
	Location string
	Attempts int // requests in a row that may break off without yielding a byte

	// Request starts one request, and does its own retrying until a reply begins.
	// It returns io.EOF if the file ends at or before offset.
	Request func(ctx context.Context, offset, length int64) (io.ReadCloser, Version, error)

	version atomic.Pointer[Version] // from the first reply
}

// Stream reads a range in one request. If the connection breaks, it resumes where it was.
func (f *File) Stream(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	s := &stream{ctx: ctx, file: f, at: offset, end: rangeEnd(offset, length)}
	if err := s.request(); err != nil {
		return nil, err
	}
	return s, nil
}

func rangeEnd(offset, length int64) int64 { return offset + min(length, math.MaxInt64-offset) }

type stream struct {
	ctx      context.Context
	file     *File
	at, end  int64
	body     io.ReadCloser
	failures int
	err      error
}

func (s *stream) request() error {
	if s.at >= s.end {
		return nil
	}
	body, version, err := s.file.Request(s.ctx, s.at, s.end-s.at)
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		if first := s.file.version.Load(); first != nil && s.at < first.Size {
			return s.changed()
		}
		s.end = s.at
		return nil
	}
	if err != nil {
		return err
	}
	s.file.version.CompareAndSwap(nil, &version)
	if first := s.file.version.Load(); first.Size != version.Size || first.Tag != version.Tag || !first.Modified.Equal(version.Modified) {
		_ = body.Close()
		return s.changed()
	}
	s.body, s.end = body, min(s.end, version.Size)
	return nil
}

func (s *stream) changed() error {
	return &Error{Location: s.file.Location, Problem: "the file was replaced while it was being read", Remedy: "wait until nothing writes to it"}
}

func (s *stream) Read(p []byte) (int, error) {
	for s.err == nil && len(p) > 0 {
		if s.at >= s.end {
			return 0, io.EOF
		}
		if s.body == nil {
			s.err = s.request()
			continue
		}
		n, err := s.body.Read(p[:min(int64(len(p)), s.end-s.at)])
		if s.at += int64(n); n > 0 {
			s.failures = 0
		}
		if err != nil && s.at < s.end {
			s.err = s.brokeOff(err)
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, s.err
}

// brokeOff prepares to resume, or gives the reason not to.
func (s *stream) brokeOff(cause error) error {
	s.dropBody()
	s.failures++
	if s.ctx.Err() == nil && s.failures >= s.file.Attempts {
		return &Error{Location: s.file.Location, Problem: "the connection keeps breaking", Detail: cause.Error(), Remedy: "check the network and try again"}
	}
	return Pause(s.ctx, s.failures)
}

func (s *stream) dropBody() {
	if s.body != nil {
		_ = s.body.Close()
		s.body = nil
	}
}

func (s *stream) Close() error {
	s.dropBody()
	s.err = io.ErrClosedPipe
	return nil
}
