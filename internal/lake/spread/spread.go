// Package spread has the steps of a window's export by many processes. A step is handed to
// export.Run in its context, which then takes only that one, and fills in its results.
//
//	Draft -> a survey, if need be -> Begin -> Stage, for each piece -> Commit
//
// Each step may be repeated, also at once, and all that passes between them is plain data.
package spread

import (
	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

// Step is a pointer to one of the four.
type Step interface{ step() }

func (*Draft) step()  {}
func (*Begin) step()  {}
func (*Stage) step()  {}
func (*Commit) step() {}

// Draft plans a window without surveying it, and changes nothing. It is all results.
type Draft struct {
	Job lake.Job
	// Plan is nil if there is no survey to share.
	Plan *batch.Plan
}

// Begin claims the destination, and cuts what that lacks into pieces.
type Begin struct {
	// Draft has the types by now.
	Draft        Draft
	MinPieces    int
	PieceOffsets int64

	Window Window
	Pieces []Piece
}

// Window is a job that has begun.
type Window struct {
	Ticket lake.Ticket
	Pieces int
	// Gaps is the loss that its planning has tolerated.
	Gaps []offsetrange.Gap
}

// Piece is a range, with all that writing its files takes.
type Piece struct {
	Ticket lake.Ticket
	Index  int
	Range  offsetrange.Range
	// Of the destination's state.
	Types      converter.Types `json:",omitzero"`
	Widens     bool
	Generation int64
	// Carried is for the latest change events, and Ends has the partitions that they draw on.
	Carried []offsetrange.Carry
	Ends    offsetrange.Positions
}

// Stage writes a piece's files, where no reader finds them.
type Stage struct {
	Piece  Piece
	Staged Staged
}

// Staged is one attempt at a piece.
type Staged struct {
	Writer             string
	Index              int
	Files, DeadLetters []lake.File
	Gaps               []offsetrange.Gap
	Filtered           int64
}

// Commit publishes one attempt at each piece in one commit, and completes the window.
type Commit struct {
	Window Window
	Staged []Staged
}
