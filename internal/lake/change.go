package lake

import (
	"maps"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/offsetrange"
)

// Change is what a writer wants to commit.
type Change struct {
	Writer string
	// Generation is that of the state which the writer has started from.
	Generation         int64
	Ranges             []Advance
	Types              converter.Types // those of the files
	Files, DeadLetters []File
	Gaps               []offsetrange.Gap
	// Retried is the dead-letter files that this change takes the place of.
	Retried []File

	// Ledger is nil unless a [Table] has made the files.
	Ledger Ledger

	// These go into the [State], where they are set.
	Job         Job
	RecordTypes []string
	Abandons    bool
	Seal        string
}

// File is a data or dead-letter file. Its JSON is part of the stored format.
type File struct {
	// Path is only the folder by the job's keys, until a commit names the file.
	Path   string `json:"path"`
	Staged string `json:"staged,omitempty"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`

	// These are for a [Table]: the file's number in its set, its folder's identity, and what its columns hold.
	Serial   int32                `json:"-"`
	Identity string               `json:"-"`
	Metrics  *parquetfile.Metrics `json:"-"`
}

// Advance is how a change moves a partition. One that is new has no From, and
// one that is gone no Until.
type Advance struct {
	offsetrange.TopicPartition
	From  *offsetrange.Position `json:"from,omitempty"`
	Until *offsetrange.Position `json:"until,omitempty"`
}

// Advances lists how positions differ.
func Advances(from, until offsetrange.Positions) (moved []Advance) {
	both := offsetrange.Positions{}
	maps.Copy(both, from)
	maps.Copy(both, until)
	for _, tp := range both.Partitions() {
		if a := (Advance{tp, positionOf(from, tp), positionOf(until, tp)}); !samePosition(a.From, a.Until) {
			moved = append(moved, a)
		}
	}
	return moved
}

func positionOf(positions offsetrange.Positions, tp offsetrange.TopicPartition) *offsetrange.Position {
	if position, ok := positions[tp]; ok {
		return &position
	}
	return nil
}

func samePosition(a, b *offsetrange.Position) bool { return a == b || a != nil && b != nil && *a == *b }

// Matters is false if only the leader's epoch has changed, which is not worth a commit.
func (a Advance) Matters() bool {
	return a.From == nil || a.Until == nil || a.From.Offset != a.Until.Offset || a.From.TopicID != a.Until.TopicID
}

// StartsAt reports whether the partition stands where the advance begins.
func (a Advance) StartsAt(positions offsetrange.Positions) bool {
	return samePosition(a.From, positionOf(positions, a.TopicPartition))
}
