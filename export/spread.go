package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/lake/spread"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/latest"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

// takeStep does one process's part of a window that many export.
func (r *run) takeStep(ctx context.Context, step spread.Step) error {
	shared, canShare := r.destination.(lake.Shared)
	switch {
	case r.query.Until.IsZero():
		return invalid.Errorf("an export that workers share needs an end, such as latest")
	case !canShare:
		return invalid.Errorf("workers can share an export to a directory or a bucket, but not to a table")
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	switch step := step.(type) {
	case *spread.Draft:
		return r.draft(ctx, step)
	case *spread.Begin:
		return r.beginPieces(ctx, shared, step)
	case *spread.Stage:
		return r.stagePiece(ctx, shared, step)
	case *spread.Commit:
		return r.commitPieces(ctx, shared, step)
	}
	return fmt.Errorf("unknown step %T", step)
}

func (r *run) draft(ctx context.Context, step *spread.Draft) error {
	step.Job = r.job
	begun, err := r.destination.Peek(ctx)
	isStored := begun && !r.destination.State().Abandoned
	plansItself := r.query.LatestPerKey || r.options.ContinueFrom != nil
	if err != nil || isStored || plansItself || !stages.Learns(r.query.Convert) {
		return err
	}
	plan, err := planWindow(ctx, r.source, undecoded(r.query), r.options.TempDir)
	step.Plan = &plan
	return err
}

func (r *run) beginPieces(ctx context.Context, shared lake.Shared, step *spread.Begin) error {
	if keys := differingKeys(step.Draft.Job, r.job); len(keys) > 0 {
		return invalid.Errorf("the job must be the same on every worker, but its %q was %s and is %s", keys[0], quoted(step.Draft.Job[keys[0]]), quoted(r.job[keys[0]]))
	}
	r.drafted = step.Draft.Plan
	if err := r.claimUntilDone(ctx); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	stored, ticket := r.destination.State(), shared.Enlist()
	ranges, err := r.unread(ctx, stored.Positions)
	if err != nil {
		return err
	}
	carried := map[offsetrange.TopicPartition][]offsetrange.Carry{}
	for _, carry := range r.carried {
		carried[carry.TopicPartition] = append(carried[carry.TopicPartition], carry)
	}
	for i, offsets := range offsetrange.Split(ranges, step.MinPieces, step.PieceOffsets) {
		piece := spread.Piece{
			Ticket: ticket, Index: i, Range: offsets, Types: stored.Types, Widens: stored.Widens, Generation: stored.Generation, Ends: offsetrange.Positions{},
		}
		for _, carry := range carried[offsets.TopicPartition] {
			if offsets.From <= carry.Offset && carry.Offset < offsets.Until {
				lender := offsetrange.TopicPartition{Topic: carry.Topic, Partition: carry.FromPartition}
				piece.Carried, piece.Ends[lender] = append(piece.Carried, carry), stored.Positions[lender]
			}
		}
		step.Pieces = append(step.Pieces, piece)
	}
	step.Window = spread.Window{Ticket: ticket, Pieces: len(step.Pieces), Gaps: r.progress.Committed.Gaps}
	return nil
}

// stagePiece runs an ordinary writer, whose commits are only noted.
func (r *run) stagePiece(ctx context.Context, shared lake.Shared, step *spread.Stage) error {
	piece := step.Piece
	shared.Join(piece.Ticket)
	r.admitted = lake.State{
		Job: r.job, Types: piece.Types, Widens: piece.Widens, Generation: piece.Generation,
		Positions: offsetrange.Positions{piece.Range.TopicPartition: piece.Range.Start()},
	}
	if r.widens(r.admitted) {
		r.query.Convert.OnTypeChange = converter.Widen
	}
	noting := &notingDestination{Destination: shared, state: r.admitted, staged: spread.Staged{Writer: piece.Ticket.Writer, Index: piece.Index}}
	r.destination = noting
	err := r.writePiece(ctx, piece)
	r.destination = shared
	if err != nil {
		shared.Discard(r.storeCtx, slices.Concat(noting.staged.Files, noting.staged.DeadLetters))
		_, _ = shared.Peek(r.storeCtx) // If this fails too, the destination is not abandoned.
		return err
	}
	step.Staged = noting.staged
	step.Staged.Filtered = r.progress.Committed.Filtered
	return nil
}

func (r *run) writePiece(ctx context.Context, piece spread.Piece) error {
	ctx, done, err := latest.Carrying(ctx, r.source.Pool(), piece.Carried, piece.Ends, r.query.Options, r.options.TempDir)
	if err != nil {
		return err
	}
	defer done()
	r.writer, err = r.newWriter(offsetrange.Partitions(piece.Range.TopicPartition))
	if err != nil {
		return err
	}
	err = r.writer.export(ctx, []offsetrange.Range{piece.Range}, &pipeline.Shelf{})
	return errors.Join(err, r.endWriter(err == nil))
}

// notingDestination stages files for real, and keeps the commits for another process to make.
type notingDestination struct {
	lake.Destination
	state  lake.State
	staged spread.Staged
}

func (d *notingDestination) State() lake.State { return d.state }

// NewWriter keeps two attempts at a piece apart.
func (d *notingDestination) NewWriter() string {
	return d.staged.Writer + "-" + d.Destination.NewWriter()
}

func (d *notingDestination) Commit(_ context.Context, c lake.Change) (lake.Fate, error) {
	d.staged.Files = append(d.staged.Files, c.Files...)
	d.staged.DeadLetters = append(d.staged.DeadLetters, c.DeadLetters...)
	d.staged.Gaps = append(d.staged.Gaps, c.Gaps...)
	return lake.Committed, nil
}

// commitPieces never discards the files: an earlier attempt may have committed them.
func (r *run) commitPieces(ctx context.Context, shared lake.Shared, step *spread.Commit) error {
	if err := shared.Rewind(ctx, step.Window.Ticket); err != nil {
		return err
	}
	start := shared.State()
	change, filtered, err := changeOf(start, step)
	if err != nil {
		return err
	}
	if len(change.Ranges) > 0 {
		_, err = shared.Commit(ctx, change)
	}
	if err != nil && !errors.Is(err, lake.ErrOvertaken) {
		return err
	}
	if _, err := shared.Refresh(ctx); err != nil {
		return err
	}
	if now := shared.State(); now.Generation != start.Generation || len(remainder(now.Plan, now.Positions)) > 0 {
		return fmt.Errorf("another run has worked on the destination meanwhile, so run this one again: %w", cmp.Or(err, lake.ErrOvertaken))
	}
	already, err := shared.Finish(ctx)
	r.progress.Committed = Summary{Gaps: step.Window.Gaps, Filtered: filtered, AlreadyComplete: already && step.Window.Pieces == 0}
	r.count(change)
	return err
}

// changeOf takes a window to its end, if each of its pieces has been staged.
func changeOf(start lake.State, step *spread.Commit) (_ lake.Change, filtered int64, _ error) {
	ticket := step.Window.Ticket
	attempts := map[int]spread.Staged{}
	for _, staged := range step.Staged {
		if staged.Writer == ticket.Writer {
			attempts[staged.Index] = staged
		}
	}
	ends := maps.Clone(start.Positions)
	for _, rest := range remainder(start.Plan, start.Positions) {
		ends[rest.TopicPartition] = rest.End()
	}
	change := lake.Change{Writer: ticket.Writer, Generation: start.Generation, Ranges: lake.Advances(start.Positions, ends), Types: start.Types}
	for index := range step.Window.Pieces {
		staged, isStaged := attempts[index]
		if !isStaged {
			return change, 0, fmt.Errorf("piece %d of the window's %d has not been staged, so nothing is committed", index+1, step.Window.Pieces)
		}
		change.Files = append(change.Files, staged.Files...)
		change.DeadLetters = append(change.DeadLetters, staged.DeadLetters...)
		change.Gaps = append(change.Gaps, staged.Gaps...)
		filtered += staged.Filtered
	}
	return change, filtered, nil
}
