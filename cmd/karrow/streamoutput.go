package main

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/cli/format"
)

// streamOutput is one output for micro-batches whose schema may widen.
type streamOutput struct {
	out            *output
	writer         format.Writer // nil before the first micro-batch
	schema         *arrow.Schema
	mayFollowCrash bool
}

// writerFor gives the writer for the next micro-batch. The last one's must have been flushed.
func (s *streamOutput) writerFor(schema *arrow.Schema) (_ format.Writer, err error) {
	if err := s.mendSeam(schema.NumFields()); err != nil {
		return nil, err
	}
	switch {
	case s.writer == nil:
	case s.schema.Equal(schema):
		return s.writer, nil
	case s.out.format != format.JSONL && s.out.format != format.Table:
		if err := s.writer.Close(); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("the next micro-batch has new fields, and %s output cannot change its columns midway: "+
			"run again into a new output, or use --format jsonl", s.out.format)
	}
	s.schema = schema
	s.writer, err = format.New(s.out.format, s.out, schema, s.out.options)
	return s.writer, err
}

// close ends the output. If there was no micro-batch, it is an empty one of this schema.
func (s *streamOutput) close(schema *arrow.Schema) error {
	if s.writer == nil {
		if s.out.format == format.JSONL {
			return nil // It has no header, and so nothing to keep off a cut line.
		}
		if _, err := s.writerFor(schema); err != nil {
			return err
		}
	}
	return s.writer.Close()
}
