package follow

import "time"

// DefaultDiscoveryInterval is how often a follower that never pauses looks for new partitions.
const DefaultDiscoveryInterval = 5 * time.Second

const (
	// backlogFreshness is how long the known backlog is worked off before the
	// ends are looked up again, so that other partitions' new records get a share.
	backlogFreshness = time.Second
	// belowMinimumPause paces look-ups while too little is waiting. A long poll
	// cannot wait for a number of offsets.
	belowMinimumPause = 100 * time.Millisecond
	// awayInterval paces look-ups while a partition has no leader.
	awayInterval = time.Second
)

// Trigger says when ranges are handed out. batch.StreamOptions describes the fields.
type Trigger struct {
	Interval, MaxDelay, DiscoveryInterval time.Duration
	MinOffsets, MaxOffsets                int64
	AvailableNow                          bool
	// Wakes has a tick that finds nothing wait for records, and not for the next tick.
	Wakes bool
}

// action is what a follower does next.
type action int

const (
	handOut   action = iota // ranges
	lookUp                  // the partitions and their ends
	awaitData               // in long polls, until the given time
	pause                   // until the given time
	finish
)

// endsState is how far the partitions' known ends can be relied on.
type endsState int

const (
	endsInDoubt endsState = iota // until the next look-up
	endsFresh                    // learnt since the last hand-out
	endsStale                    // sound, but there may be more behind them
)

// trigger decides a follower's next action. It has no clock and does no I/O.
type trigger struct {
	Trigger
	ends     endsState
	lookedAt time.Time
	tickedAt time.Time // the last hand-out, or the last tick that had none
	firedAt  time.Time
	// cutShort says that offsets were left out of the last hand-out to keep it short.
	// They were due, so they wait for neither Interval nor MinOffsets.
	cutShort bool
	someAway bool
}

func (t *trigger) decide(now time.Time, backlog int64, hasGaps bool) (action, time.Time) {
	discoveryInterval := t.DiscoveryInterval
	if t.someAway {
		discoveryInterval = min(discoveryInterval, awayInterval)
	}
	var (
		tick         = t.tickedAt.Add(t.Interval)
		age          = now.Sub(t.lookedAt)
		overdue      = t.cutShort && backlog > 0
		awaitsTick   = now.Before(tick) && !overdue
		newTick      = t.Interval > 0 && t.lookedAt.Before(tick)
		discoveryDue = t.ends == endsStale && age >= discoveryInterval
		enough       = backlog > 0 && (backlog >= t.MinOffsets || now.Sub(t.firedAt) >= t.MaxDelay)
		fillsLimit   = t.MaxOffsets > 0 && backlog >= t.MaxOffsets && age < backlogFreshness
	)
	switch {
	case hasGaps:
		return handOut, now
	case awaitsTick:
		return pause, tick
	case t.ends == endsInDoubt:
		return lookUp, now
	case t.AvailableNow && backlog == 0:
		return finish, now
	case t.AvailableNow, overdue && age < backlogFreshness:
		return handOut, now
	case overdue, newTick, discoveryDue:
		return lookUp, now
	case enough && (t.ends == endsFresh || fillsLimit):
		return handOut, now
	case t.Interval > 0 && !t.Wakes:
		t.tickedAt = now
		return pause, now.Add(t.Interval)
	case backlog == 0 && age < discoveryInterval:
		return awaitData, t.lookedAt.Add(discoveryInterval)
	case backlog == 0, t.ends == endsStale, age >= belowMinimumPause:
		return lookUp, now
	}
	return pause, t.lookedAt.Add(belowMinimumPause)
}

func (t *trigger) looked(now time.Time) { t.lookedAt, t.ends = now, endsFresh }

func (t *trigger) fired(now time.Time) {
	t.tickedAt, t.firedAt = now, now
	if t.ends == endsFresh {
		t.ends = endsStale
	}
}
