package group

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/cluster"
)

// evenLuck makes no jitter.
const evenLuck = 0.5

var disconnected = &cluster.ConnectError{Reason: cluster.ConnectionLost, Err: errors.New("EOF")}

// second is a time of the script.
func second(s float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(s * float64(time.Second)).Round(time.Millisecond))
}

type script struct {
	t *testing.T
	heartbeat
	noCoordinator bool
}

// newScript has Kafka's default timers.
func newScript(t *testing.T) *script {
	return &script{t: t, heartbeat: heartbeat{interval: 3 * time.Second, sessionTimeout: 45 * time.Second, maxPollInterval: 300 * time.Second}}
}

func enabledScript(t *testing.T) *script {
	s := newScript(t)
	s.enable(second(0), false)
	return s
}

func (s *script) expect(at float64, want step, until ...float64) {
	s.t.Helper()
	got, gotUntil := s.next(second(at), !s.noCoordinator)
	require.Equal(s.t, want, got, "at %v s", at)
	if len(until) > 0 {
		require.Equal(s.t, second(until[0]), gotUntil, "at %v s", at)
	}
}

func (s *script) beat(at float64, answer error) {
	s.t.Helper()
	s.expect(at, stepHeartbeat)
	s.answered(second(at), answer, false, evenLuck)
}

func TestHeartbeatStartsDisabledAndClosesForGood(t *testing.T) {
	s := newScript(t)
	got, until := s.next(second(1000), true)
	assert.Equal(t, stepWait, got)
	assert.Zero(t, until)

	s.enable(second(1000), false) // long after every timer would have run out
	s.expect(1000, stepWait, 1003)
	s.beat(1003, nil)
	s.expect(1004, stepWait, 1006)

	s.enabled = false
	s.expect(2000, stepWait)
	s.closed = true
	s.enable(second(2000), false)
	s.expect(2003, stepExit)
}

func TestHeartbeatsOutlastTheSessionButNotThePollInterval(t *testing.T) {
	s := enabledScript(t)
	for at := 3.0; at < 400; at += 3 {
		if s.beat(at, nil); at == 102 {
			s.polledAt = second(at)
		}
	}
	s.expect(400, stepWait, 402)
	s.expect(402, stepGiveUp)
}

func TestRejoiningDoesNotExcuseAStuckApplication(t *testing.T) {
	s := enabledScript(t)
	s.enable(second(299), true)
	s.expect(300, stepGiveUp)
	s.enable(second(300), false)
	s.expect(300, stepWait, 303)
}

func TestBackoffDoublesAndASuccessResetsIt(t *testing.T) {
	s, at := enabledScript(t), 3.0
	for _, pause := range []float64{0.1, 0.2, 0.4, 0.8, 1, 1} {
		s.beat(at, cluster.UnknownServerError)
		s.expect(at, stepWait, at+pause)
		at += pause
	}
	s.beat(at, nil)
	s.expect(at, stepWait, at+3)
	assert.Equal(t, 800*time.Millisecond, jittered(time.Second, 0))
	assert.Equal(t, 1200*time.Millisecond, jittered(time.Second, 1))
}

func TestSilentCoordinatorIsLookedUpAgain(t *testing.T) {
	s := enabledScript(t)
	s.expect(3, stepHeartbeat, 45)
	s.answered(second(45), errors.New("deadline exceeded"), false, evenLuck)
	s.expect(45, stepForget)

	s.noCoordinator = true
	s.expect(45.1, stepFind)
	assert.Equal(t, carryOn, s.found(second(45.1), cluster.CoordinatorNotAvailable, evenLuck))
	s.expect(45.1, stepWait, 45.3)
	s.expect(45.3, stepFind)
	s.found(second(45.3), nil, evenLuck)

	s.noCoordinator = false
	s.expect(45.3, stepHeartbeat, 90.3)
	assert.Equal(t, fail, s.found(second(46), cluster.GroupAuthorizationFailed, evenLuck))
}

func TestPollIntervalRunsOutWithoutACoordinator(t *testing.T) {
	s := enabledScript(t)
	s.noCoordinator = true
	s.expect(290, stepFind, 300)
	s.expect(300, stepGiveUp)
}

func TestHeartbeatsQuickenWhilePartitionsChangeHands(t *testing.T) {
	s := enabledScript(t)
	s.standBySince = second(0)
	s.expect(0, stepWait, 0.02)
	s.beat(4, nil)
	s.expect(4, stepWait, 5)
	s.beat(20, nil)
	s.expect(20, stepWait, 23)
}

func TestEveryAnswerHasItsReaction(t *testing.T) {
	for _, c := range []struct {
		answer         error
		want, outdated reaction
		success        bool
	}{
		{nil, carryOn, carryOn, true},
		{cluster.CoordinatorLoadInProgress, carryOn, carryOn, true},
		{cluster.RebalanceInProgress, rejoin, carryOn, true},
		{cluster.CoordinatorNotAvailable, rediscover, rediscover, false},
		{cluster.NotCoordinator, rediscover, rediscover, false},
		{disconnected, rediscover, rediscover, false},
		{cluster.IllegalGeneration, loseGeneration, carryOn, false},
		{cluster.UnknownMemberID, loseIdentity, carryOn, false},
		{cluster.FencedInstanceID, fail, carryOn, false},
		{cluster.GroupAuthorizationFailed, fail, fail, false},
		{&cluster.ConnectError{Reason: cluster.AuthenticationFailed, Err: cluster.SASLAuthenticationFailed}, fail, fail, false},
		{cluster.RequestTimedOut, carryOn, carryOn, false},
		{cluster.ErrorCode(9999), carryOn, carryOn, false},
	} {
		t.Run(fmt.Sprint(c.answer), func(t *testing.T) {
			s := enabledScript(t)
			s.expect(3, stepHeartbeat)
			got, success := s.answered(second(3), c.answer, false, evenLuck)
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.success, success)
			if success {
				s.expect(47, stepHeartbeat, 48)
			} else {
				s.expect(3, stepWait, 3.1)
			}
			got, _ = enabledScript(t).answered(second(3), c.answer, true, evenLuck)
			assert.Equal(t, c.outdated, got)
		})
	}
}
