package planning

import "errors"

// ErrLogChanged says that a log no longer holds what it was seen to hold. It is a
// reason to look at it again.
var ErrLogChanged = errors.New("the log does not match the range")
