package export

import (
	"context"
	"io"
	"iter"
)

// Store is a destination: [Dir], a bucket from package s3, or your own. Names are
// paths with slashes, as in [io/fs].
//
// It must be safe for concurrent use, also by several processes. What a call has
// written or read must be durable, and visible to every later call. A write that
// fails may or may not take effect, but never in part.
type Store interface {
	// Create writes an object of up to 4 GiB, unless the name is taken: then it
	// changes nothing, and its error matches [io/fs.ErrExist]. Of several calls
	// for one name, only one may succeed. Exactly-once rests on this.
	Create(ctx context.Context, name string, content *io.SectionReader) error
	// Read returns a small object. If there is none, its error matches [io/fs.ErrNotExist].
	Read(ctx context.Context, name string) ([]byte, error)
	// Copy gives an object a second name. If that is taken, it is by the same
	// bytes, and Copy succeeds. If from is missing, and only then, the error
	// matches [io/fs.ErrNotExist].
	Copy(ctx context.Context, from, to string) error
	// Delete succeeds also if there is no such object.
	Delete(ctx context.Context, name string) error
	// List yields the names that start with prefix, at any depth and in any order.
	List(ctx context.Context, prefix string) iter.Seq2[string, error]
}
