// Package bounds is the inside of an offsetrange.Bound, which that package
// writes and package planning reads.
package bounds

import "time"

// Point is a bound's value for one partition: a time if Time is set, and
// otherwise an offset, which may be a placeholder.
type Point struct {
	Offset int64
	Time   time.Time
}

// Spec is one point for all partitions, or one for each topic or partition.
type Spec[Partition comparable] struct {
	All         *Point
	ByTopic     map[string]Point
	ByPartition map[Partition]Point
	MustMatch   bool
	// Age is set if the time was counted back from the present.
	Age *time.Duration
	// Last is set if the start is so many records before the end. All is then the earliest it can be.
	Last *int64
}

// Sealed is a Spec without exported fields, so that a public type can be defined as it.
type Sealed[Partition comparable] struct{ spec Spec[Partition] }

// Seal hides a spec's fields.
func Seal[Partition comparable](spec Spec[Partition]) Sealed[Partition] {
	return Sealed[Partition]{spec}
}

// Spec undoes [Seal].
func (s Sealed[Partition]) Spec() Spec[Partition] { return s.spec }
