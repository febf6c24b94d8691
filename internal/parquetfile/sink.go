package parquetfile

import (
	"bufio"
	"bytes"
	"io"
)

// sink remembers its first error, because Arrow drops those of closing a row
// group or a file. It has no Close for Arrow to call.
type sink struct {
	out      *bufio.Writer
	diverted *bytes.Buffer
	err      error
}

func newSink(out io.Writer) *sink { return &sink{out: bufio.NewWriterSize(out, 32<<10)} }

func (s *sink) Write(p []byte) (n int, err error) {
	if s.diverted != nil {
		return s.diverted.Write(p)
	}
	n, s.err = s.out.Write(p) // A bufio.Writer repeats its first error.
	return n, s.err
}

func (s *sink) flush() error {
	s.err = s.out.Flush()
	return s.err
}

// divert returns what step writes, and keeps it out of the file.
func (s *sink) divert(step func() error) ([]byte, error) {
	s.diverted = new(bytes.Buffer)
	defer func() { s.diverted = nil }()
	err := step()
	return s.diverted.Bytes(), err
}
