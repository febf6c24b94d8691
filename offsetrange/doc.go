// Package offsetrange holds the values that describe what to read from Kafka,
// and the arithmetic on them. It does no I/O.
//
// A [Selection] names partitions and two [Bound] values say where to start and
// stop. They resolve into one [Range] per partition, always half-open:
// [From, Until). Offsets of a range that can no longer be read are a [Gap].
package offsetrange

import "github.com/karrow-go/karrow/internal/base/invalid"

// ErrInvalid matches, with [errors.Is], every error of karrow that comes from
// a mistake in settings or arguments. Trying again does not help.
var ErrInvalid = invalid.Err
