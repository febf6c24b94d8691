package cli

import (
	"slices"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/group"
)

type streamFlags struct {
	Follow     bool           `help:"Keep reading as records arrive, until Ctrl-C or SIGTERM."`
	Trigger    *time.Duration `placeholder:"INTERVAL" help:"With --follow, make a micro-batch at most this often (1s, 5m). Default: as soon as records arrive."`
	MaxOffsets *int64         `placeholder:"N" help:"The most offsets in one micro-batch. Default: no limit, or with --group what fits in max.poll.interval.ms."`
	// A pointer, so that an empty shell variable is an error, not a read from the start.
	Checkpoint *string `placeholder:"DIR" help:"Keep the positions in DIR, and go on from those it holds. Without --follow, read what is new, then exit."`
	Group      *string `short:"G" placeholder:"ID" help:"Share the partitions with the other members of a consumer group, and commit to it. Without --follow, read what is new, then exit."`
}

// keeper names the flag that stores positions between runs, if there is one.
func (f *streamFlags) keeper() string {
	switch {
	case f.Checkpoint != nil:
		return "--checkpoint"
	case f.Group != nil:
		return "--group"
	}
	return ""
}

func (f *streamFlags) isStream() bool { return f.Follow || f.keeper() != "" }

func (f *streamFlags) apply(options *batch.StreamOptions) error {
	options.AvailableNow = !f.Follow
	if f.Trigger != nil {
		switch {
		case !f.Follow:
			return Usagef("--trigger needs --follow")
		case *f.Trigger < 0:
			return Usagef("--trigger must not be negative")
		}
		options.Interval = *f.Trigger
	}
	if f.MaxOffsets != nil {
		switch {
		case !f.isStream():
			return Usagef("--max-offsets sizes a stream's micro-batches, and needs --follow, --checkpoint or --group; -n limits rows")
		case *f.MaxOffsets <= 0:
			return Usagef("--max-offsets must be positive")
		}
		options.MaxOffsets = *f.MaxOffsets
	}
	return nil
}

// groupConfig takes a member's settings out of -F and -X, if there is a group to join.
func groupConfig(id *string, fromFile, fromX *properties.List) (*group.Config, error) {
	if id == nil {
		return nil, nil
	}
	config, _, err := group.FromProperties(slices.Concat(*fromFile, *fromX))
	if err != nil {
		return nil, err
	}
	// A mistake in these has either been told, or been overridden.
	_, *fromFile, _ = group.FromProperties(*fromFile)
	_, *fromX, _ = group.FromProperties(*fromX)
	config.ID = *id
	return &config, config.Validate()
}
