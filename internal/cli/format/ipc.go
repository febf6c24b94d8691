package format

import (
	"bufio"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

type ipcEncoder interface {
	Write(arrow.Record) error
	Close() error
}

type ipcWriter struct {
	encoder ipcEncoder
	out     *bufio.Writer
}

func newIPC(out io.Writer, schema *arrow.Schema, file bool) (Writer, error) {
	buffered := bufio.NewWriterSize(out, 64<<10)
	if !file {
		return &ipcWriter{ipc.NewWriter(buffered, ipc.WithSchema(schema)), buffered}, nil
	}
	encoder, err := ipc.NewFileWriter(&positionWriter{Writer: buffered}, ipc.WithSchema(schema))
	if err != nil {
		return nil, err
	}
	return &ipcWriter{encoder, buffered}, nil
}

func (w *ipcWriter) Write(rec arrow.Record) error {
	if rec.NumRows() == 0 { // Arrow fails on an empty slice of a list of structs.
		return nil
	}
	return w.encoder.Write(rec)
}

func (w *ipcWriter) Flush() error { return w.out.Flush() }

func (w *ipcWriter) Close() error {
	if err := w.encoder.Close(); err != nil {
		return err
	}
	return w.Flush()
}

// positionWriter lets an IPC file go to a pipe: Arrow demands a Seeker, but
// only asks it for the position.
type positionWriter struct {
	io.Writer
	position int64
}

func (w *positionWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.position += int64(n)
	return n, err
}

func (w *positionWriter) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekCurrent {
		return 0, errors.ErrUnsupported
	}
	return w.position, nil
}
