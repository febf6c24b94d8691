package follow

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestNewRecordsNeedNoLookUpButNewPartitionsDo(t *testing.T) {
	s := newScript(t, Options{}, 5)
	s.claim.Starts = offsetrange.Positions{tp(0): {Offset: 2}}
	s.open()
	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(0): 3}, s.follower.Meter.Lag())
	assert.False(t, s.follower.CaughtUp())
	s.turn(noIdleWork)
	assert.True(t, s.follower.CaughtUp())
	s.expect("0 look up", "0 work [t-0 [2, 5)]")

	s.events[30] = func() { s.logEnds[0], s.logEnds[1] = 6, 4 }
	s.turn(noIdleWork)
	s.expect("0 await until 5000", "30 work [t-0 [5, 6)]")
	s.turn(noIdleWork)
	s.expect("30 await until 5000", "5000 look up", "5000 work [t-1 [0, 4)]")
}

func TestAComplaintLeadsToALookUpAfterAPause(t *testing.T) {
	s := newScript(t, Options{}, 0)
	s.open()
	s.events[10] = func() { s.complaint, s.logStarts[0], s.logEnds[0] = planning.ErrLogChanged, 3, 4 }
	s.turn(noIdleWork)
	s.expect("0 look up", "0 await until 5000", "10 sleep until 100", "100 look up", "100 gap t-0 [0, 3)", "100 work [t-0 [3, 4)]")
}

func TestWorkThatIsPutBackComesAgainWithItsGaps(t *testing.T) {
	s := newScript(t, Options{}, 4)
	s.logStarts[0] = 3
	s.open()
	s.follower.PutBack(s.follower.Take(0).Gaps)
	s.turn(noIdleWork)
	s.expect("0 look up", "0 gap t-0 [0, 3)", "0 work [t-0 [3, 4)]")
}

func TestPartitionsTakeTurnsUnderASmallLimit(t *testing.T) {
	s := newScript(t, Options{Trigger: Trigger{MaxOffsets: 1, AvailableNow: true}}, 2, 1)
	s.open()
	s.logEnds[0] = 9 // after the goal
	for range 4 {
		s.turn(noIdleWork)
	}
	s.expect("0 look up", "0 work [t-0 [0, 1)]", "0 work [t-1 [0, 1)]", "0 work [t-0 [1, 2)]", "0 finished")
}

func TestIdleWorkShortensTheWait(t *testing.T) {
	s := newScript(t, Options{Trigger: Trigger{Interval: time.Second}}, 0)
	s.open()
	s.events[500] = func() { s.logEnds[0] = 1 }
	s.turn(func(context.Context) (time.Time, error) { return s.clock.Add(600 * time.Millisecond), nil })
	s.expect("0 look up", "0 sleep until 600", "600 sleep until 1000", "1000 look up", "1000 work [t-0 [0, 1)]")
}

func TestAKeeperCanStartAfresh(t *testing.T) {
	s := newScript(t, Options{Trigger: Trigger{AvailableNow: true}}, 5)
	s.open()
	s.turn(noIdleWork)
	s.logEnds[0] = 8
	s.claim = Claim{Afresh: true, Starts: offsetrange.Positions{tp(0): {Offset: 3}}}
	s.turn(noIdleWork)
	s.expect("0 look up", "0 work [t-0 [0, 5)]", "0 look up", "0 work [t-0 [3, 8)]")
}

func inGroup(t *testing.T, trigger Trigger, ends ...int64) *script {
	t.Helper()
	s := newScript(t, Options{Trigger: trigger, Group: &group.Config{ID: "g"}}, ends...)
	s.reassign(tp(0))
	s.open()
	s.expect("0 claim [t-0]", "0 look up")
	return s
}

func TestARebalanceEndsTheWait(t *testing.T) {
	s := inGroup(t, Trigger{}, 2, 7)
	s.turn(noIdleWork)
	s.events[40] = func() {
		s.reassign(tp(1))
		s.claim.Starts = offsetrange.Positions{tp(1): {Offset: 6}}
	}
	s.turn(noIdleWork)
	s.expect("0 work [t-0 [0, 2)]", "0 await until 5000", "40 release [t-0] at 2", "40 claim [t-1]", "40 look up", "40 work [t-1 [6, 7)]")
	assert.NotContains(t, s.follower.Meter.Lag(), tp(0))
}

func TestAMemberFinishesOnlyWithAllThatItIsDue(t *testing.T) {
	s := inGroup(t, Trigger{AvailableNow: true}, 0, 3)
	s.unsettled = true
	s.events[10] = func() {
		s.reassign(tp(0), tp(1))
		s.unsettled, s.claim.NotYet = false, partitions{tp(1)}
	}
	s.events[20] = func() {
		s.reassign(tp(0), tp(1))
		s.claim = Claim{Starts: offsetrange.Positions{tp(1): {Offset: 1}}}
		s.logEnds[1] = 9 // after the goal
	}
	s.turn(noIdleWork)
	s.turn(noIdleWork)
	s.expect("0 sleep until 5000", "10 claim [t-1]", "10 sleep until 5010", "20 look up", "20 work [t-1 [1, 3)]", "20 finished")
}

func TestAttendedWorkEndsBeforeItsPartitionsLeave(t *testing.T) {
	s := inGroup(t, Trigger{}, 2)
	s.reassign()
	err := s.follower.Attend(t.Context(), func(ctx context.Context) error {
		<-ctx.Done()
		s.note("work ended")
		return ctx.Err()
	})
	require.ErrorIs(t, err, ErrReassigned)
	s.expect("0 work ended", "0 release [t-0] at 0")
}

func TestAFailedReleaseIsNotSwallowed(t *testing.T) {
	s := inGroup(t, Trigger{}, 2)
	s.releaseErr = errors.New("the disk is full")
	s.reassign()
	_, err := s.follower.Await(t.Context(), noIdleWork)
	require.ErrorIs(t, err, s.releaseErr)
}

func TestAStopDoesNotHideAFailedRelease(t *testing.T) {
	s := inGroup(t, Trigger{}, 2)
	s.releaseErr = errors.New("the disk is full")
	s.reassign()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	_, err := s.follower.Await(stopped, noIdleWork)
	require.ErrorIs(t, err, s.releaseErr)
}
