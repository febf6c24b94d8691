// Package format writes Arrow records as a table, JSON lines, CSV, Arrow IPC, Parquet or bare values.
package format

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// Name is a format as the command line spells it.
type Name string

// The formats.
const (
	Table   Name = "table"
	JSONL   Name = "jsonl"
	CSV     Name = "csv"
	Arrow   Name = "arrow"
	Parquet Name = "parquet"
	Raw     Name = "raw"
)

var byEnding = map[string]Name{
	".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
	".csv":   CSV,
	".arrow": Arrow, ".feather": Arrow, ".ipc": Arrow,
	".parquet": Parquet, ".pq": Parquet,
}

// ForPath returns the format that a file name's ending implies, or "".
func ForPath(path string) Name { return byEnding[strings.ToLower(filepath.Ext(path))] }

// Binary reports whether the format is unfit for a terminal.
func (n Name) Binary() bool { return n == Arrow || n == Parquet }

// Writer encodes records that all have one schema. After an error the output
// is incomplete and the Writer must not be used again.
type Writer interface {
	// Write borrows the record: its buffers may be reused once Write returns.
	Write(arrow.Record) error
	// Flush hands every row written so far to the underlying writer.
	Flush() error
	// Close flushes and ends the output. It leaves the underlying writer open.
	Close() error
}

// Options adjust the formats. Each applies to the formats that it names.
type Options struct {
	// Terminal makes CSV and raw values escape control characters, as the table and JSON always do.
	Terminal bool
	// Width is the number of screen cells that the table tries to fit in. Zero is unlimited.
	Width int
	// VerbatimCSV turns off the apostrophe before text that a spreadsheet would run.
	VerbatimCSV bool
	// OnFormula, if set, is called for each CSV field that gets that apostrophe.
	OnFormula func()
	// QuoteFirstName starts CSV with a quoted name. By itself that header means the
	// same, and behind output that was cut inside quotes it ends the field.
	QuoteFirstName bool
	// ArrowFile chooses Arrow's IPC file format over its stream format.
	ArrowFile bool
	// Parquet holds that format's settings.
	Parquet parquetfile.Options
}

// New returns a Writer of the named format.
func New(name Name, out io.Writer, schema *arrow.Schema, opts Options) (Writer, error) {
	switch name {
	case Table:
		return newTable(out, schema, opts.Width), nil
	case JSONL:
		return newJSONL(out), nil
	case CSV:
		return newCSV(out, schema, opts), nil
	case Arrow:
		return newIPC(out, schema, opts.ArrowFile)
	case Parquet:
		return parquetfile.New(out, schema, opts.Parquet)
	case Raw:
		return newRaw(out, schema, opts.Terminal)
	}
	return nil, fmt.Errorf("unknown format %q", name)
}
