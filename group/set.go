package group

import (
	"maps"
	"slices"

	"github.com/karrow-go/karrow/offsetrange"
)

type partition = offsetrange.TopicPartition

// set is partitions. Its methods leave their operands alone.
type set map[partition]bool

func (s set) plus(other set) set {
	union := make(set, len(s))
	maps.Copy(union, s)
	maps.Copy(union, other)
	return union
}

func (s set) minus(other set) set {
	rest := set{}
	for tp := range s {
		if !other[tp] {
			rest[tp] = true
		}
	}
	return rest
}

func (s set) within(other set) bool { return len(s.minus(other)) == 0 }

func sorted[V any](byPartition map[partition]V) []partition {
	return slices.SortedFunc(maps.Keys(byPartition), partition.Compare)
}
