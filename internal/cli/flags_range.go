package cli

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // --timezone must work in containers that have no zone files.

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/offsetrange"
)

type rangeFlags struct {
	// The bounds are pointers so that an empty shell variable is an error, not the default.
	From      *string   `placeholder:"earliest" help:"Where to start: earliest, latest, an age (20m, 7d), a date or time (2026-12-24, 2026-12-24T08:00:00Z), @EPOCH_MS, an offset (of a single partition), or offsets as JSON ({\"orders\":{\"0\":23,\"1\":-2}})."`
	Last      *int64    `placeholder:"N" help:"In place of --from, start this many records before the end of each partition."`
	Until     *string   `placeholder:"latest" help:"Where to stop, exclusive. Written like --from."`
	Timezone  string    `default:"UTC" help:"The zone of dates and times that name none, such as Europe/Berlin or Local."`
	ExactTime *lateness `placeholder:"LATENESS" help:"Keep only records stamped inside the time window, reading this far past its end for late ones (0s, 5m), or to the end of the log (all)."`

	LatestPerKey bool `help:"Keep only the last record of each key in each partition, and none for a key that ends in a tombstone. The range is read twice."`
}

func (f *rangeFlags) apply(j *Job) error {
	zone, err := time.LoadLocation(f.Timezone)
	if err != nil {
		return Usagef("--timezone: %q is not a zone name such as Europe/Berlin", f.Timezone)
	}
	j.zone, j.Query.LatestPerKey = zone, f.LatestPerKey
	now := time.Now()
	if f.From != nil {
		if j.Query.From, err = offsetrange.ParseBound(*f.From, now, zone); err != nil {
			return Usagef("--from: %w", err)
		}
	}
	if f.Last != nil {
		switch {
		case f.From != nil:
			return Usagef("--last cannot be used with --from: both say where to start")
		case *f.Last < 0:
			return Usagef("--last must not be negative")
		}
		j.Query.From = offsetrange.Last(*f.Last)
	}
	if f.Until != nil {
		if j.Query.Until, err = offsetrange.ParseBound(*f.Until, now, zone); err != nil {
			return Usagef("--until: %w", err)
		}
	}
	if f.ExactTime != nil {
		if *f.ExactTime < 0 {
			return Usagef("--exact-time must not be negative")
		}
		j.Query.ExactTime, j.Query.Lateness = true, time.Duration(*f.ExactTime)
	}
	return nil
}

// lateness is the value of --exact-time.
type lateness time.Duration

// UnmarshalText reads a duration, or the word all.
func (l *lateness) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "all") {
		*l = lateness(batch.AnyLateness)
		return nil
	}
	duration, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is neither a duration, such as 5m, nor all", text)
	}
	*l = lateness(duration)
	return nil
}
