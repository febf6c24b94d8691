package group

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
)

// leavePatience bounds a farewell. Without one, the session timeout does the same.
const leavePatience = 2 * time.Second

// sendHeartbeats carries out what the heartbeat decides, until it is closed.
func (m *Member) sendHeartbeats(ctx context.Context) {
	defer m.logger.Debug("heartbeat closed")
	for {
		m.mu.Lock()
		if m.config.Protocol == Consumer {
			m.prepareReport(time.Now())
		}
		next, until := m.heartbeat.next(time.Now(), m.coordinator.Known())
		self, changed := m.self, m.changed
		if next == stepGiveUp {
			m.lose(errPollTooLate, loseIdentity)
			m.pollExpired = true
		}
		m.mu.Unlock()

		switch next {
		case stepExit:
			return
		case stepWait:
			interrupt.Await(ctx, changed, until)
		case stepGiveUp:
			m.leave(ctx, self)
		case stepForget:
			m.logger.Warn("the coordinator has not answered for a whole session")
			m.coordinator.Forget()
		case stepFind:
			m.findCoordinator(ctx, until)
		case stepHeartbeat:
			if m.config.Protocol == Consumer {
				m.report(ctx, until)
			} else {
				m.beat(ctx, self, until)
			}
		}
	}
}

var errPollTooLate = errors.New("the application did not poll within the maximum poll interval (max.poll.interval.ms)")

func (m *Member) findCoordinator(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	_, err := m.coordinator.Find(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.joinFailure = cmp.Or(err, m.joinFailure)
	m.react(m.heartbeat.found(time.Now(), err, rand.Float64()), err)
}

func (m *Member) beat(ctx context.Context, self kclient.GroupMember, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	err := m.coordinator.Heartbeat(ctx, self)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.heartbeat.closed {
		return
	}
	now := time.Now()
	r, success := m.heartbeat.answered(now, err, m.self != self || m.phase == joining, rand.Float64())
	if success {
		m.stats.Heartbeats++
		m.stats.LastHeartbeat = now
	} else {
		m.stats.HeartbeatFailures++
		m.logger.Debug("heartbeat failed", "error", err)
	}
	m.react(r, err)
}

// leave lets a static member keep its place for a session. In the classic protocol it just falls silent.
func (m *Member) leave(ctx context.Context, self kclient.GroupMember) {
	leave := m.coordinator.ConsumerLeave
	if m.config.Protocol == Classic {
		leave = m.coordinator.Leave
	}
	if self.ID == "" || self.InstanceID != "" && m.config.Protocol == Classic {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leavePatience)
	defer cancel()
	if err := leave(ctx, self); err != nil {
		m.logger.Debug("could not leave the group", "error", err)
	}
}

func (m *Member) enableHeartbeat() {
	m.heartbeat.enable(time.Now(), len(m.owned) > 0)
	m.logger.Debug("heartbeat enabled")
}

func (m *Member) disableHeartbeat() {
	if m.heartbeat.enabled {
		m.heartbeat.enabled = false
		m.logger.Debug("heartbeat disabled")
	}
}
