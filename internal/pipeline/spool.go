package pipeline

import (
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/durable"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// spool is batches in a temporary file. All are written before any is read.
type spool struct {
	file   *durable.Scratch
	mem    memory.Allocator
	size   int64
	writer *ipc.Writer
	reader *ipc.Reader
}

func openSpool(dir string, schema *arrow.Schema, mem memory.Allocator) (*spool, error) {
	file, err := durable.OpenScratch(dir)
	if err != nil {
		return nil, err
	}
	return &spool{file: file, mem: mem, writer: ipc.NewWriter(file, ipc.WithSchema(schema))}, nil
}

func (s *spool) write(record arrow.Record) error {
	s.size += columns.Size(record)
	return s.writer.Write(record)
}

// read gives the next batch to the caller.
func (s *spool) read() (record arrow.Record, err error) {
	if s.reader == nil {
		s.reader, err = ipc.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64), ipc.WithAllocator(s.mem))
	}
	if err == nil {
		record, err = s.reader.Read()
	}
	if err != nil {
		return nil, fmt.Errorf("reading a temporary file: %v", err) //nolint:errorlint // its EOF is not the end of ours
	}
	record.Retain()
	return record, nil
}

func (s *spool) close() {
	if s.reader != nil {
		s.reader.Release()
	}
	s.file.Discard()
}
