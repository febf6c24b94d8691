package batch

import "time"

const (
	// backlogFreshness is how long the known backlog is worked off before the
	// ends are looked up again, so that other partitions' new records get a share.
	backlogFreshness = time.Second
	// belowMinimumPause paces look-ups while too little is waiting. A long poll
	// cannot wait for a number of offsets.
	belowMinimumPause = 100 * time.Millisecond
)

// action is what a stream does next.
type action int

const (
	handOut   action = iota // a micro-batch
	lookUp                  // the partitions and their ends
	awaitData               // in long polls, until the given time
	pause                   // until the given time
	finish
)

// trigger decides when a stream makes a micro-batch. It has no clock and does no I/O.
type trigger struct {
	StreamOptions
	lookedAt time.Time // zero: the last look-up is in doubt
	// fresh says that the ends have been learnt since the last micro-batch.
	fresh   bool
	firedAt time.Time // the last micro-batch, or the last tick that had none
	batchAt time.Time
	// cutShort says that the pacer left offsets out of the last micro-batch. They
	// were due, so they wait for neither Interval nor MinOffsets.
	cutShort bool
}

func (t *trigger) decide(now time.Time, backlog int64, hasGaps bool) (action, time.Time) {
	age := now.Sub(t.lookedAt)
	tick := t.firedAt.Add(t.Interval)
	due := backlog > 0 && (backlog >= t.MinOffsets || now.Sub(t.batchAt) >= t.MaxDelay)
	overdue := t.cutShort && backlog > 0
	switch {
	case hasGaps:
		return handOut, now
	case now.Before(tick) && !overdue:
		return pause, tick
	case t.lookedAt.IsZero():
		return lookUp, now
	case t.AvailableNow && backlog == 0:
		return finish, now
	case t.AvailableNow, overdue && age < backlogFreshness:
		return handOut, now
	case overdue:
		return lookUp, now
	case t.Interval > 0 && t.lookedAt.Before(tick), !t.fresh && age >= t.DiscoveryInterval:
		return lookUp, now
	case due && (t.fresh || t.MaxOffsets > 0 && backlog >= t.MaxOffsets && age < backlogFreshness):
		return handOut, now
	case t.Interval > 0:
		t.firedAt = now
		return pause, now.Add(t.Interval)
	case backlog == 0 && age < t.DiscoveryInterval:
		return awaitData, t.lookedAt.Add(t.DiscoveryInterval)
	case backlog == 0 || !t.fresh || age >= belowMinimumPause:
		return lookUp, now
	}
	return pause, t.lookedAt.Add(belowMinimumPause)
}

func (t *trigger) looked(now time.Time) { t.lookedAt, t.fresh = now, true }

func (t *trigger) fired(now time.Time) { t.firedAt, t.batchAt, t.fresh = now, now, false }
