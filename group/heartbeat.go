package group

import (
	"errors"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = time.Second
	backoffJitter  = 0.2
	// quickestBeat is the pace just after the leader has said that another round follows.
	quickestBeat = 20 * time.Millisecond
)

// step is what the heartbeat's goroutine does next.
type step int

const (
	stepWait      step = iota // until the given time, or if that is zero until it is woken
	stepExit                  // for good
	stepGiveUp                // the partitions, as the application has stopped polling
	stepFind                  // the coordinator, by the given time
	stepForget                // the coordinator, which has been silent for a session
	stepHeartbeat             // and wait for the answer until the given time
)

// reaction is what an answer from the coordinator asks of the member.
type reaction int

const (
	carryOn reaction = iota
	rejoin
	rediscover
	loseGeneration // and the partitions
	loseIdentity   // the member ID as well
	fail
)

// reactionTo holds for every call that names the member and its generation.
func reactionTo(err error) reaction {
	switch code := cluster.CodeOf(err); {
	case code == cluster.RebalanceInProgress:
		return rejoin
	case code == cluster.IllegalGeneration, code == cluster.FencedMemberEpoch:
		return loseGeneration
	case code == cluster.UnknownMemberID, code == cluster.GroupIDNotFound:
		return loseIdentity
	case code == cluster.FencedInstanceID, errors.Is(err, cluster.ErrAccessDenied), errors.Is(err, cluster.ErrClosed):
		return fail
	case code == cluster.CoordinatorNotAvailable, code == cluster.NotCoordinator, errors.Is(err, cluster.ErrUnreachable):
		return rediscover
	}
	return carryOn
}

// concernsMembership reports whether an answer is about the member's ID or generation.
func concernsMembership(err error) bool {
	r := reactionTo(err)
	return r == rejoin || r == loseGeneration || r == loseIdentity || errors.Is(err, cluster.FencedInstanceID) || errors.Is(err, cluster.StaleMemberEpoch)
}

// heartbeat decides when a member sends heartbeats, and what their answers mean.
// It starts disabled. It has no clock and does no I/O.
type heartbeat struct {
	interval, sessionTimeout, maxPollInterval time.Duration

	enabled, closed           bool
	sentAt, heardAt, polledAt time.Time
	// standBySince is when the leader said that another round follows.
	standBySince time.Time
	// backoff is zero unless the last call failed, and then retryAt counts.
	backoff time.Duration
	retryAt time.Time
}

// enable resets the timers. A member rejoins by itself, which says nothing about
// an application that is at work on partitions, so then the poll timer runs on.
func (h *heartbeat) enable(now time.Time, atWork bool) {
	h.enabled, h.sentAt, h.heardAt, h.standBySince, h.backoff = true, now, now, time.Time{}, 0
	if !atWork {
		h.polledAt = now
	}
}

func (h *heartbeat) next(now time.Time, coordinatorKnown bool) (step, time.Time) {
	pollEnd, sessionEnd, due := h.polledAt.Add(h.maxPollInterval), h.heardAt.Add(h.sessionTimeout), h.sentAt.Add(h.pace())
	if h.backoff > 0 {
		due = h.retryAt
	}
	switch {
	case h.closed:
		return stepExit, time.Time{}
	case !h.enabled:
		return stepWait, time.Time{}
	case !now.Before(pollEnd):
		return stepGiveUp, time.Time{}
	case !coordinatorKnown && h.backoff > 0 && now.Before(due):
		return stepWait, earliest(due, pollEnd)
	case !coordinatorKnown:
		return stepFind, earliest(now.Add(h.sessionTimeout), pollEnd)
	case !now.Before(sessionEnd):
		return stepForget, time.Time{}
	case now.Before(due):
		return stepWait, earliest(due, sessionEnd, pollEnd)
	}
	h.sentAt = now
	return stepHeartbeat, earliest(sessionEnd, pollEnd)
}

// hurry makes the next heartbeat due at once, unless the last has failed.
func (h *heartbeat) hurry() { h.sentAt = time.Time{} }

// pace is quick while partitions wait for the next round, which starts only once
// every member has heard of it. It slackens if their owner takes long.
func (h *heartbeat) pace() time.Duration {
	if h.standBySince.IsZero() {
		return h.interval
	}
	return min(h.interval, max(quickestBeat, h.sentAt.Sub(h.standBySince)/4))
}

// found takes the outcome of a look-up. Random is a number in [0, 1).
func (h *heartbeat) found(now time.Time, err error, random float64) reaction {
	if err == nil {
		h.heardAt = now
	} else {
		h.backOff(now, random)
	}
	if reactionTo(err) == fail {
		return fail
	}
	return carryOn
}

// answered takes the outcome of a heartbeat. It is outdated if the member has
// joined again since it was sent, or is doing so.
func (h *heartbeat) answered(now time.Time, err error, outdated bool, random float64) (_ reaction, success bool) {
	r := reactionTo(err)
	success = err == nil || r == rejoin || cluster.CodeOf(err) == cluster.CoordinatorLoadInProgress
	if success {
		h.heardAt, h.backoff = now, 0
	}
	if outdated && concernsMembership(err) {
		return carryOn, success
	}
	if !success {
		h.backOff(now, random)
	}
	return r, success
}

func (h *heartbeat) backOff(now time.Time, random float64) {
	h.backoff = nextBackoff(h.backoff)
	h.retryAt = now.Add(jittered(h.backoff, random))
}

func nextBackoff(last time.Duration) time.Duration {
	return min(max(2*last, firstBackoff), longestBackoff)
}

func jittered(pause time.Duration, random float64) time.Duration {
	return time.Duration(float64(pause) * (1 + backoffJitter*(2*random-1)))
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
