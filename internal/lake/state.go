package lake

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/pipeline/drift"
	"github.com/karrow-go/karrow/offsetrange"
)

// Job is all that decides which rows a destination gets, and in what form. Its
// keys and values are part of the stored format. What is not set is left out.
type Job map[string]string

// Bounded reports whether the job is a window.
func (j Job) Bounded() bool { return j["until"] != "" }

// Selection undoes [offsetrange.Selection.String].
func (j Job) Selection() offsetrange.Selection {
	kind, rest, _ := strings.Cut(j["selection"], " ")
	switch kind {
	case "pattern":
		pattern, _ := strconv.Unquote(rest)
		return offsetrange.Pattern(pattern)
	case "topics":
		return offsetrange.Topics(strings.Split(rest, ", ")...)
	}
	var partitions []offsetrange.TopicPartition
	for name := range strings.SplitSeq(rest, ", ") {
		dash := strings.LastIndexByte(name, '-')
		number, _ := strconv.ParseInt(name[dash+1:], 10, 32)
		partitions = append(partitions, offsetrange.TopicPartition{Topic: name[:max(dash, 0)], Partition: int32(number)})
	}
	return offsetrange.Partitions(partitions...)
}

// State is where a job stands. Its JSON is part of the stored format.
type State struct {
	Job       Job                   `json:"job"`
	Positions offsetrange.Positions `json:"positions"`
	// Types has every field of the decoded key and value that a file has had, each in its widest type.
	Types converter.Types `json:"types,omitzero"`
	// Plan is all that a bounded job is to read.
	Plan []offsetrange.Range `json:"plan,omitempty"`
	// Complete says that the plan has been read. No commit follows.
	Complete bool `json:"complete,omitempty"`

	// Widens says that numbers widen unless a run says otherwise.
	Widens bool `json:"widens,omitempty"`
	// Untouched says that no partition has moved yet, and Abandoned that a run has failed
	// while that was so. Another job may then begin here, as the next Generation.
	Untouched  bool  `json:"untouched,omitempty"`
	Abandoned  bool  `json:"abandoned,omitempty"`
	Generation int64 `json:"generation,omitempty"`
	// Seal is set once another job goes on from here. No commit follows. That job Continues it.
	Seal      string `json:"seal,omitempty"`
	Continues string `json:"continues,omitempty"`
	// RecordTypes is those that the job has passed over, and that have destinations of their own.
	RecordTypes []string `json:"recordTypes,omitempty"`

	// Schema is the columns as far as they are known. Only a first state has it.
	Schema *arrow.Schema `json:"-"`
}

// IsOver reports whether no commit can follow.
func (s State) IsOver() bool { return s.Complete || s.Seal != "" }

// Conflict says why a change cannot come after a state. Its errors match [ErrOvertaken].
func (c Change) Conflict(s State) error {
	switch {
	case s.Complete:
		return fmt.Errorf("%w: the window is complete", ErrOvertaken)
	case s.Seal != "":
		return fmt.Errorf("%w: another job has gone on from here", ErrOvertaken)
	case s.Generation != c.Generation:
		return fmt.Errorf("%w: another job has begun here", ErrOvertaken)
	case c.Abandons && !s.Untouched:
		return fmt.Errorf("%w: the job is under way", ErrOvertaken)
	}
	for _, a := range c.Ranges {
		if !a.StartsAt(s.Positions) {
			return fmt.Errorf("%w: %v stands elsewhere", ErrOvertaken, a.TopicPartition)
		}
	}
	if conflict := drift.Of(c.Types, s.Types).Conflict; conflict != nil {
		return fmt.Errorf("%w: %s has another type", ErrOvertaken, conflict.Path)
	}
	return nil
}

// After applies a change that has no conflict.
func (s State) After(c Change) State {
	if c.Job != nil {
		s.Job = c.Job
	}
	s.Types, s.Seal = drift.Of(c.Types, s.Types).Merged, c.Seal
	s.RecordTypes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.RecordTypes, c.RecordTypes))))
	moves := slices.ContainsFunc(c.Ranges, func(a Advance) bool { return a.From != nil && a.Matters() })
	s.Untouched = s.Untouched && !moves && len(c.Files)+len(c.DeadLetters) == 0
	s.Abandoned = s.Untouched && (s.Abandoned || c.Abandons)
	before := s.Positions
	s.Positions = offsetrange.Positions{}
	maps.Copy(s.Positions, before)
	for _, a := range c.Ranges {
		delete(s.Positions, a.TopicPartition)
		if a.Until != nil {
			s.Positions[a.TopicPartition] = *a.Until
		}
	}
	return s
}
