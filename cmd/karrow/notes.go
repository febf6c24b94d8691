package main

import (
	"fmt"
	"slices"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/offsetrange"
)

const exactTimeAdvice = " (--exact-time 5m, or all, reads on past such stamps)"

// planNotes says where a plan holds less than the user may expect.
func planNotes(plan batch.Plan) (notes []string) {
	if len(plan.End) == 0 {
		notes = append(notes, "no topic matches the pattern (--topic-pattern must match a whole name)")
	}
	return append(notes, caveats(plan)...)
}

func caveats(plan batch.Plan) (notes []string) {
	for _, open := range plan.OpenTransactions {
		outcome := "the read ends before them"
		goesPast := func(r offsetrange.Range) bool {
			return r.TopicPartition == open.TopicPartition && r.Until > open.Offset
		}
		if slices.ContainsFunc(plan.Ranges, goesPast) {
			outcome = "the read waits for it to end"
		}
		notes = append(notes, fmt.Sprintf("%v; %s", open, outcome))
	}
	for _, expired := range plan.ExpiredStarts {
		notes = append(notes, expired.String())
	}
	for _, stray := range plan.StrayStamps {
		notes = append(notes, stray.String()+exactTimeAdvice)
	}
	return notes
}
