package lake

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
)

// ErrCannotWiden says that a table has no way to make a column as wide as a schema asks.
var ErrCannotWiden = errors.New("the table cannot change this column's type")

// Table is a [Destination] that has a schema and partitions of its own, in the place of a [Layout]'s.
type Table interface {
	Destination
	// Suit comes first. It adds the columns that the table needs, and gives its part of the job.
	Suit(*Layout, *converter.Options) (Job, error)
	// Shape fails if the schema cannot be written.
	Shape(*arrow.Schema) (Shape, error)
	Close()
}

// Ledger is what a table has noted of the rows of a [FileSet]. It comes back in the [Change].
type Ledger interface {
	// IsFull asks for a commit.
	IsFull() bool
}

// TableStore passes for a [Store], so that a table can be given wherever one is taken. It holds no objects.
type TableStore func(Setup) Table

// Create implements [Store].
func (TableStore) Create(context.Context, string, *io.SectionReader) error { return errNoObjects }

// Read implements [Store].
func (TableStore) Read(context.Context, string) ([]byte, error) { return nil, errNoObjects }

// Copy implements [Store].
func (TableStore) Copy(context.Context, string, string) error { return errNoObjects }

// Delete implements [Store].
func (TableStore) Delete(context.Context, string) error { return errNoObjects }

// List implements [Store].
func (TableStore) List(context.Context, string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { yield("", errNoObjects) }
}

var errNoObjects = errors.New("a table can be a destination, but not a store for objects")
