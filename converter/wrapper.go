package converter

import (
	"fmt"

	"github.com/karrow-go/karrow/internal/base/discreet"
)

// MaxUnwrappedBytes is the most that one record's key or value may unwrap to.
const MaxUnwrappedBytes = 64 << 20

// ErrUnwrapsTooFar is what a [Wrapper] returns at its limit.
var ErrUnwrapsTooFar = discreet.New(fmt.Sprintf("it unwraps to over %d MiB", MaxUnwrappedBytes>>20))

// Wrapper is a layer around a record's payload, such as gzip. Package unwrap has
// karrow's. A [Decoder] may be one too, and is then the innermost of its own column.
// It must be safe for concurrent use.
type Wrapper interface {
	// Name is short, such as "gzip", and never changes: an export stores it.
	Name() string
	// Splits reports whether a record may hold any number of payloads, and not just one.
	Splits() bool
	// Unwrap calls yield with each payload in data, and returns yield's error as it is.
	// Both are borrowed for the call. Where it would have to hold more than limit bytes,
	// it returns [ErrUnwrapsTooFar]. An error makes the whole record a bad one.
	Unwrap(data []byte, limit int, yield func(payload []byte) error) error
}
