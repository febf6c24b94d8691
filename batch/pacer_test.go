package batch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/offsetrange"
)

// The pacer is tested from inside, as these consumers would take days on a real clock.
func TestPacerGetsEveryConsumerThroughItsBacklog(t *testing.T) {
	type cost = func(from, until int64) time.Duration
	linear := func(overhead, each time.Duration) cost {
		return func(from, until int64) time.Duration { return overhead + time.Duration(until-from)*each }
	}
	// from5000 adds to what the given number of offsets take, from offset 5,000 on.
	from5000 := func(count int64, each time.Duration) cost {
		return func(from, until int64) time.Duration {
			return time.Duration(max(min(until, 5000+count)-max(from, 5000), 0))*each + time.Duration(until-from)*time.Microsecond
		}
	}
	for name, c := range map[string]struct {
		takes                      cost
		backlog                    int64
		mostBatches, mostEvictions int
		failure                    string
	}{
		"fast":                   {linear(5*time.Millisecond, 200*time.Nanosecond), 1e8, 8, 0, ""},
		"slow":                   {linear(0, 100*time.Millisecond), 1e5, 140, 0, ""},
		"too slow for the first": {linear(0, 10*time.Second), 1000, 160, 1, ""},
		"one record just fits":   {linear(0, 4*time.Minute), 100, 105, 5, ""},
		"slow for each call":     {linear(4*time.Minute, time.Microsecond), 1e7, 35, 0, ""},
		"slows down":             {from5000(1e9, time.Second), 20_000, 240, 1, ""},
		"uneven":                 {func(from, until int64) time.Duration { return time.Duration(until/100-from/100) * 2 * time.Minute }, 3000, 80, 4, ""},
		"no record fits":         {linear(0, 6*time.Minute), 1000, 3, 3, "offset 0 of orders-0 alone took 360000 ms"},
		"one record does not":    {from5000(1, 6*time.Minute), 1e6, 40, 12, "offset 5000 of orders-0"},
	} {
		t.Run(name, func(t *testing.T) {
			const pollInterval = 5 * time.Minute
			p, now := newPacer(pollInterval, 0), time.Unix(0, 0)
			var position int64
			var batches, evictions int
			for ; position < c.backlog && p.failure == nil && batches <= c.mostBatches; batches++ {
				r := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: "orders"}, From: position, Until: min(position+p.limit, c.backlog)}
				p.opened(now, Plan{Ranges: []offsetrange.Range{r}})
				took := c.takes(r.From, r.Until)
				now = now.Add(took)
				if took < pollInterval {
					p.committed(now)
					position = r.Until
				} else {
					p.evicted(now)
					evictions++
				}
			}
			assert.LessOrEqual(t, batches, c.mostBatches)
			assert.LessOrEqual(t, evictions, c.mostEvictions)
			if c.failure == "" {
				assert.Equal(t, c.backlog, position)
			} else {
				assert.ErrorContains(t, p.takeFailure(), c.failure)
			}
			assert.NoError(t, p.takeFailure())
		})
	}
}
