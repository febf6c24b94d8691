package follow

import (
	"context"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// Keeper keeps the positions: a checkpoint, a group's offsets, or an export's
// destination. Its methods run on the follower's goroutine.
type Keeper interface {
	// Claim is called at each poll, and says what has changed since the last.
	Claim(context.Context, Assignment) (Claim, error)
	// Release is told of partitions that the group is taking away, and of where
	// those stood that were being followed. Until it returns, they can be committed.
	Release(partitions []offsetrange.TopicPartition, stood offsetrange.Positions) error
}

// Assignment is zero outside a group.
type Assignment struct {
	group.Assignment
	// Arrived is the partitions that have become ours since the last claim.
	Arrived []offsetrange.TopicPartition
	// Rebalanced says that the group has had news, even if none for this member.
	Rebalanced bool
}

// Claim is where a keeper wants partitions to be followed from. One that it never
// gives a start is new, and starts at offset 0.
type Claim struct {
	// Afresh forgets where all other partitions stood, and takes the goal from the next look-up.
	Afresh bool
	Starts offsetrange.Positions
	// NotYet is owned partitions that must not be followed for now.
	NotYet []offsetrange.TopicPartition
	// Gaps is loss that the keeper has found and tolerated. The next work reports it.
	Gaps []offsetrange.Gap
}
