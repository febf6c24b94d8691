package main

import (
	"time"

	"github.com/karrow-go/karrow/batch"
)

type readingFlags struct {
	FailOnDataLoss *bool          `help:"Fail if records of the range are gone, which is the default. With --fail-on-data-loss=false, read what is left and report each gap."`
	PollTimeout    *time.Duration `placeholder:"2m" help:"Fail if a partition delivers nothing for this long."`
	Memory         memoryBudget   `default:"256MiB" help:"The memory budget. The process stays within this plus 64 MiB."`
}

func (f *readingFlags) apply(query *batch.Query) error {
	if f.FailOnDataLoss != nil {
		query.AllowDataLoss = !*f.FailOnDataLoss
	}
	if f.PollTimeout != nil {
		if *f.PollTimeout <= 0 {
			return usagef("--poll-timeout must be positive")
		}
		query.PollTimeout = *f.PollTimeout
	}
	return nil
}
