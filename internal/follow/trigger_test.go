package follow

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var epoch = time.Unix(1_000_000, 0)

func at(ms int) time.Time { return epoch.Add(time.Duration(ms) * time.Millisecond) }

func since(t time.Time) int64 { return t.Sub(epoch).Milliseconds() }

func TestTrigger(t *testing.T) {
	// Each line is a decision at a time in ms. The script then does as it is told.
	type line struct {
		at      int
		backlog int64
		want    string
	}
	const gaps = -1 // in place of a backlog
	for name, script := range map[string]struct {
		trigger trigger
		lines   []line
	}{
		"as data arrives": {lines: []line{
			{0, 0, "look up"},
			{0, 7, "hand out"},
			{10, 0, "await data until 5000"},
			{5000, 0, "look up"},
			{5000, 0, "await data until 10000"},
		}},
		"gaps wait for nothing": {trigger{Trigger: Trigger{Interval: time.Minute, MinOffsets: 100}}, []line{
			{0, 0, "look up"},
			{0, 1, "hand out"},
			{1, gaps, "hand out"},
		}},
		"a known backlog is worked off for a second": {trigger{Trigger: Trigger{MaxOffsets: 10}}, []line{
			{0, 0, "look up"},
			{0, 35, "hand out"},
			{999, 25, "hand out"},
			{1000, 15, "look up"},
			{1000, 15, "hand out"},
			{1001, 5, "look up"}, // which may fill the micro-batch
		}},
		"an interval ticks also when there is nothing": {trigger{Trigger: Trigger{Interval: time.Second}}, []line{
			{0, 0, "look up"},
			{0, 3, "hand out"},
			{200, 0, "pause until 1000"},
			{1000, 0, "look up"},
			{1000, 0, "pause until 2000"},
			{2000, 0, "look up"},
			{2000, 1, "hand out"},
			{3500, 0, "look up"}, // a slow micro-batch is followed at once
		}},
		"one that wakes does not tick while it is idle": {trigger{Trigger: Trigger{Interval: time.Second, Wakes: true}}, []line{
			{0, 0, "look up"},
			{0, 3, "hand out"},
			{200, 0, "pause until 1000"},
			{1000, 0, "look up"},
			{1000, 0, "await data until 6000"},
			{4500, 1, "hand out"},
			{4600, 0, "pause until 5500"},
		}},
		"a minimum holds all but the first back, up to the delay": {trigger{Trigger: Trigger{MinOffsets: 10, MaxDelay: time.Second}}, []line{
			{0, 0, "look up"},
			{0, 2, "hand out"},
			{10, 3, "look up"},
			{10, 3, "pause until 110"},
			{110, 3, "look up"},
			{110, 10, "hand out"},
			{1109, 1, "look up"},
			{1109, 1, "pause until 1209"},
			{1110, 1, "hand out"},
		}},
		"what was cut off is overdue": {trigger{Trigger: Trigger{Interval: time.Minute, MinOffsets: 100}, cutShort: true}, []line{
			{0, 0, "look up"},
			{0, 120, "hand out"},
			{10, 60, "hand out"},
			{1000, 30, "look up"},
			{1000, 30, "hand out"},
			{1010, 0, "pause until 61000"},
		}},
		"available now never looks again": {trigger{Trigger: Trigger{AvailableNow: true}}, []line{
			{0, 0, "look up"},
			{0, 20, "hand out"},
			{60_000, 10, "hand out"},
			{60_001, 0, "finish"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			trigger := script.trigger
			trigger.DiscoveryInterval = DefaultDiscoveryInterval
			for _, line := range script.lines {
				now := at(line.at)
				action, until := trigger.decide(now, max(line.backlog, 0), line.backlog == gaps)
				got := map[int]string{int(handOut): "hand out", int(lookUp): "look up", int(awaitData): "await data", int(pause): "pause", int(finish): "finish"}[int(action)]
				switch action {
				case handOut:
					trigger.fired(now)
				case lookUp:
					trigger.looked(now)
				case awaitData, pause:
					got = fmt.Sprint(got, " until ", since(until))
				case finish:
				}
				require.Equal(t, line.want, got, "at %d ms", line.at)
			}
		})
	}
}
