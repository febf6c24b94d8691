package commitlog

import (
	"context"
	"fmt"

	"github.com/karrow-go/karrow/internal/lake"
)

var _ lake.Shared = (*Log)(nil)

// Enlist implements [lake.Shared].
func (l *Log) Enlist() lake.Ticket {
	return lake.Ticket{Writer: l.NewWriter(), Commit: l.head.Number, Token: l.head.Token, JobID: l.JobID}
}

// Join implements [lake.Shared].
func (l *Log) Join(ticket lake.Ticket) { l.JobID = ticket.JobID }

// Rewind implements [lake.Shared]. Only a window's log is sure to have the commit still.
func (l *Log) Rewind(ctx context.Context, ticket lake.Ticket) error {
	l.Join(ticket)
	start, err := l.mustRead(ctx, ticket.Commit)
	if err != nil {
		return err
	}
	if start.Token != ticket.Token {
		return fmt.Errorf("%w: %s is no longer the commit that this export has started from", lake.ErrDamaged, commitName(ticket.Commit))
	}
	l.head = commit{Number: noCommit}
	return l.moveTo(ctx, start)
}
