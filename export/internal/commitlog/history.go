package commitlog

import (
	"context"

	"github.com/karrow-go/karrow/internal/lake"
)

// mostUnsummed is how many commits without a sum a history reads.
const mostUnsummed = 4096

// sum is the totals of the commits from Since up to the one that has it. The first release writes none.
type sum struct {
	Since int64 `json:"since,omitempty"`
	lake.Totals
}

func (c commit) sum() sum {
	if c.Sum != nil {
		return *c.Sum
	}
	return sum{c.Number, lake.Change{Files: c.Files, DeadLetters: c.DeadLetters, Gaps: c.Gaps}.Totals()}
}

// History implements [lake.Destination]. What it reads is older than any retention, and so is there.
func (l *Log) History(ctx context.Context) (lake.History, error) {
	total := l.head.sum()
	for read := 0; total.Since > 0 && read < mostUnsummed; read += storeCalls {
		earlier := make([]commit, min(total.Since, storeCalls))
		places := make([]*commit, len(earlier))
		for i := range earlier {
			earlier[i].Number, places[i] = total.Since-1-int64(i), &earlier[i]
		}
		err := each(ctx, places, func(ctx context.Context, c *commit) (err error) {
			*c, err = l.mustRead(ctx, c.Number)
			return err
		})
		if err != nil {
			return lake.History{}, err
		}
		for _, c := range earlier {
			if c.Number == total.Since-1 {
				total = sum{c.sum().Since, c.sum().Plus(total.Totals)}
			}
		}
	}
	return lake.History{Commit: l.head.Number, Time: l.head.Time, Totals: total.Totals, Since: total.Since}, nil
}
