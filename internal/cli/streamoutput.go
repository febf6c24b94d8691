package cli

import (
	"fmt"
	"io"
	"os"
	"time"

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
	case s.out.format == format.CSV || s.out.format.Binary():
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
		if s.out.format == format.JSONL || s.out.format == format.Raw {
			return nil // It has no header, and so nothing to keep off a cut line.
		}
		if _, err := s.writerFor(schema); err != nil {
			return err
		}
	}
	return s.writer.Close()
}

// writeInFlight is how long another process may take over one write to the same file.
const writeInFlight = 50 * time.Millisecond

// mendSeam keeps the next rows off a line that a crash has cut. A file is looked
// at before each micro-batch, as other members of a group may append to it too.
func (s *streamOutput) mendSeam(columns int) error {
	if s.out.format.Binary() {
		return nil
	}
	isFirst := s.writer == nil
	file := s.out.OpenForReading()
	if file == nil {
		if isFirst && s.mayFollowCrash && s.out.MayFollowEarlierOutput() {
			return s.mendUnseen()
		}
		return nil
	}
	defer file.Close()
	ending, err := s.cutRowEnding(file, columns, isFirst)
	if err != nil {
		return fmt.Errorf("cannot read the end of %s: %w", s.out.Name, err)
	}
	if ending != "" {
		_, err = io.WriteString(s.out, ending)
	}
	return err
}

func (s *streamOutput) cutRowEnding(file *os.File, columns int, isFirst bool) (string, error) {
	for {
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return "", err
		}
		if !isFirst { // The search for an open quote is too dear for every micro-batch.
			if endsLine, _ := format.EndsLine(file, size); endsLine {
				return "", nil
			}
		}
		ending, err := format.CutRowEnding(s.out.format, columns, file, size)
		if ending == "" && err == nil {
			return "", nil
		}
		// It is no cut if somebody is still writing, or has rotated the file.
		time.Sleep(writeInFlight)
		if later, _ := file.Seek(0, io.SeekEnd); later == size {
			return ending, err
		}
	}
}

// mendUnseen writes what does no harm if the earlier output was whole after all.
func (s *streamOutput) mendUnseen() error {
	s.out.options.QuoteFirstName = true
	if s.out.format == format.CSV {
		return nil // The header ends a cut row, which a bare line feed would let pass for whole.
	}
	_, err := io.WriteString(s.out, "\n")
	return err
}
