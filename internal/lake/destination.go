// Package lake turns batches into Parquet files, and has the seam at which they are
// committed: an export is staged files plus positions, handed to a [Destination].
package lake

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// Package export describes these to its users.
var (
	ErrOtherJob    = errors.New("the destination belongs to another job")
	ErrUnsafeStore = errors.New("the store ignores create-only writes, so it cannot keep rows from being doubled")
	ErrDamaged     = errors.New("the destination is damaged")
	ErrTooNew      = errors.New("the destination needs a newer karrow")
)

// ErrOvertaken says that another writer's commit has made our work void. We go
// on from the destination's state.
var ErrOvertaken = errors.New("another writer came first")

// Destination commits files and positions atomically, and is an export's only state.
// It belongs to one goroutine at a time, except for its [Staging].
type Destination interface {
	Staging
	// Refresh reads the latest state. Writers from before it must commit no more.
	Refresh(context.Context) (begun bool, err error)
	// State is the latest that has been read or committed. It must not be changed.
	State() State
	// Begin stores a job's first state, unless another run comes first.
	Begin(ctx context.Context, first State, gaps []offsetrange.Gap) (won bool, err error)
	// Recover completes what other writers have committed, and deletes what they have
	// abandoned. It says when it is to be called again.
	Recover(context.Context) (again time.Time, err error)
	// Commit applies a change, unless its partitions have moved: see [ErrOvertaken].
	// There may be an error even if it is committed.
	Commit(context.Context, Change) (Fate, error)
	// Finish ends a window whose plan has been read. It reports whether an earlier run already had.
	Finish(context.Context) (already bool, err error)
}

// Staging holds files where no reader finds them. It is safe for concurrent use.
type Staging interface {
	// NewWriter gives an ID that no other writer has.
	NewWriter() string
	StagedName(writer string, serial int) string
	Stage(ctx context.Context, name string, content *io.SectionReader) error
	// Discard deletes files that are certain never to be committed. What it misses, Recover finds.
	Discard(context.Context, []File)
}

// Job is all that decides which rows a destination gets, and in what form. Its
// keys and values are part of the stored format. What is not set is left out.
type Job map[string]string

// Bounded reports whether the job is a window.
func (j Job) Bounded() bool { return j["until"] != "" }

// State is where a job stands. Its JSON is part of the stored format.
type State struct {
	Job       Job                   `json:"job"`
	Positions offsetrange.Positions `json:"positions"`
	// Types is those of the decoded key and value. They only ever gain fields.
	Types converter.Types `json:"types,omitzero"`
	// Plan is all that a bounded job is to read.
	Plan []offsetrange.Range `json:"plan,omitempty"`
	// Complete says that the plan has been read. No commit follows.
	Complete bool `json:"complete,omitempty"`
}

// Fate is what has become of a change.
type Fate int

// The fates.
const (
	Void Fate = iota // its files can be discarded
	Unknown
	Committed
)
