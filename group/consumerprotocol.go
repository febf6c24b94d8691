package group

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// With KIP-848 there are no rounds. Each heartbeat reports what the member holds, and
// its answer grants partitions. A pattern is matched here, and sent as names.

// prepareReport starts a join if one is due, and brings forward a heartbeat that has news. It needs the lock.
func (m *Member) prepareReport(now time.Time) {
	if m.phase == unjoined && !m.pollExpired && m.err == nil {
		m.self.ID, m.self.Generation = cmp.Or(m.self.ID, cryptorand.Text()), 0
		m.phase, m.joiningSince, m.joinFailure = joining, now, nil
		m.enableHeartbeat()
	}
	if m.phase == joining {
		m.heartbeat.polledAt = now // the application has nothing to be late with
		// As in the classic protocol, a member that has been in the group waits out any outage.
		mayGiveUp := m.stats.Rebalances == 0 || errors.Is(m.joinFailure, cluster.UnreleasedInstanceID)
		if mayGiveUp && m.joinFailure != nil && now.Sub(m.joiningSince) > m.client.RetryTimeout() {
			m.react(fail, m.joinFailure)
		}
	}
	if m.hasNews() {
		m.heartbeat.hurry()
	}
}

// report sends one heartbeat, and takes its answer.
func (m *Member) report(ctx context.Context, until time.Time) {
	m.mu.Lock()
	report := kclient.Report{
		Member: m.self, RebalanceTimeout: m.config.MaxPollInterval, Assignor: m.config.RemoteAssignor, Topics: m.subscribed.topics(), Held: m.held(),
	}
	claimed, isOut := m.owned.plus(m.assigned.active), m.phase == unjoined
	m.mu.Unlock()
	if isOut {
		return
	}
	asking, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	granted, err := m.coordinator.ConsumerHeartbeat(asking, report)
	if errors.Is(err, cluster.UnreleasedInstanceID) {
		m.leave(ctx, report.Member) // in case that it is we who hold it, fenced or unaware of a join
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	switch {
	case m.heartbeat.closed || m.self != report.Member:
	case err != nil:
		m.reportRefused(ctx, now, err)
	default:
		m.claimed = claimed
		m.takeGrant(now, report, granted)
	}
}

func (m *Member) takeGrant(now time.Time, report kclient.Report, granted kclient.Granted) {
	h := &m.heartbeat
	wasSettled, hasJoined := m.assignment().Settled, m.phase == joining
	if hasJoined || m.rejoinWanted {
		m.grant.partial, h.standBySince = true, now
	}
	m.rejoinWanted = m.rejoinWanted && !slices.Equal(report.Topics, m.subscribed.topics())
	h.heardAt, h.backoff = now, 0
	h.interval = max(granted.HeartbeatInterval, quickestBeat)
	if own := m.config.HeartbeatInterval; own > 0 {
		h.interval = min(h.interval, own)
	}
	h.sessionTimeout = max(m.config.SessionTimeout, 3*h.interval)

	m.self, m.phase = granted.Member, stable
	if granted.Partitions != nil {
		m.grant.partitions = granted.Partitions
	}
	changed := m.applyGrant(m.wants)
	m.stats.Heartbeats++
	m.stats.LastHeartbeat = now
	if hasJoined {
		m.stats.RebalanceTime += now.Sub(m.joiningSince)
	}
	isNewEpoch := hasJoined || m.self != report.Member
	if isNewEpoch {
		m.stats.Rebalances++
		m.logger.Info("rebalanced", "generation", m.self.Generation, "partitions", len(m.grant.partitions))
	}
	if changed || isNewEpoch || wasSettled != m.assignment().Settled {
		m.announce()
	}
}

func (m *Member) reportRefused(ctx context.Context, now time.Time, err error) {
	m.stats.HeartbeatFailures++
	m.logger.Debug("heartbeat failed", "error", err)
	m.heartbeat.backOff(now, rand.Float64())
	r, isJoining := reactionTo(err), m.phase == joining
	code, isKafkas := errors.AsType[cluster.ErrorCode](err)
	_, isElsewhere := errors.AsType[*cluster.OtherClusterError](err)
	switch {
	case code == cluster.UnreleasedInstanceID:
		if !errors.Is(m.joinFailure, code) {
			m.client.Notice(ctx, "instance-in-use", fmt.Sprintf(
				"group %q: instance ID %q is in use; waiting for its process to leave, or for its session to end", m.config.ID, m.config.InstanceID))
		}
	case code == cluster.UnsupportedVersion:
		r, err = fail, fmt.Errorf("the brokers do not offer group.protocol=consumer; use classic: %w", err)
	case code == cluster.UnsupportedAssignor, code == cluster.InvalidGroupID:
		r, err = fail, invalid.Errorf("%w", err)
	case code == cluster.GroupIDNotFound && isJoining:
		r, err = fail, invalid.Errorf("it cannot migrate to group.protocol=consumer, as happens while its members warm up, "+
			"have assignments from karrow's first release, or use another client's custom assignor: %w", err)
	case isJoining && (r == loseGeneration || r == loseIdentity):
		r = carryOn // there is nothing to lose, and the next join should wait a little
	case r == loseIdentity:
		r = loseGeneration // the member has made its ID itself, and keeps it
	case r == carryOn && isKafkas && !kclient.Passing(err), isElsewhere, errors.Is(err, offsetrange.ErrInvalid):
		r = fail
	}
	m.joinFailure = err
	m.react(r, err)
}

// completeGrants asks for what a grant does not say, so that no heartbeat waits for it: the
// names of new topics, and whether more is due.
func (m *Member) completeGrants(ctx context.Context) {
	var backoff time.Duration
	for ctx.Err() == nil {
		m.mu.Lock()
		g, self, ended, changed := m.grant, m.self, m.err != nil, m.changed
		m.mu.Unlock()
		switch {
		case ended:
			return
		case g.unnamed:
			m.nameTopics(ctx)
		case g.partial:
			m.compareWithTarget(ctx, self)
		default:
			backoff = 0
			interrupt.Await(ctx, changed, time.Time{})
			continue
		}
		backoff = nextBackoff(backoff)
		interrupt.Await(ctx, changed, time.Now().Add(backoff))
	}
}

func (m *Member) nameTopics(ctx context.Context) {
	metadata, err := m.client.Metadata(ctx, m.selection.TopicNames())
	if err != nil {
		m.logger.Debug("could not look up the granted topics", "error", err)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grant.learnNames(metadata)
	if m.applyGrant(m.wants) {
		m.announce()
	}
}

// compareWithTarget keeps a new member from taking an empty grant for its share. A
// user who may not describe the group has to take it so.
func (m *Member) compareWithTarget(ctx context.Context, self kclient.GroupMember) {
	target, err := m.coordinator.Target(ctx, self.ID)
	if err != nil {
		m.logger.Debug("could not describe the group", "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	isWhole := target != nil && maps.Equal(target, m.grant.partitions)
	willNeverKnow := err != nil && !kclient.Passing(err)
	if m.self == self && (isWhole || willNeverKnow) {
		m.grant.partial, m.heartbeat.standBySince = false, time.Time{}
		m.applyGrant(m.wants)
		m.announce()
	}
}
