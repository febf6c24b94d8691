package kclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/internal/base/interrupt"
)

// A broker answers a client over its quota at once, tells it how long to pause, and
// for that long reads nothing more from the connection (KIP-219).

// quota is the pauses that one broker has asked for.
type quota struct {
	mu sync.Mutex
	// A fetch is mostly throttled for its bytes, which other requests do not add to.
	fetchesFrom, othersFrom time.Time
}

// keepsMembership reports whether a late request could cost a member its place.
func keepsMembership(key kmsg.Key) bool {
	switch key {
	case kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.LeaveGroup, kmsg.FindCoordinator:
		return true
	default:
		return false
	}
}

func (q *quota) pausedUntil(key kmsg.Key) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case keepsMembership(key):
		return time.Time{}
	case key == kmsg.Fetch:
		return q.fetchesFrom
	}
	return q.othersFrom
}

// pause returns by how much it has put fetches off.
func (q *quota) pause(key kmsg.Key, now, until time.Time) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if key != kmsg.Fetch {
		q.othersFrom = later(q.othersFrom, until)
	}
	before := later(q.fetchesFrom, now)
	q.fetchesFrom = later(before, until)
	return q.fetchesFrom.Sub(before)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// ThrottledUntil is the end of the last pause in the fetches from a broker, or the zero time.
func (c *Client) ThrottledUntil(addr string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.brokers[addr]; b != nil {
		return b.quota.pausedUntil(kmsg.Fetch)
	}
	return time.Time{}
}

// awaitQuota comes before a request takes a place in line, or starts any timer.
func (b *broker) awaitQuota(ctx context.Context, key kmsg.Key) {
	for ctx.Err() == nil && b.client.ctx.Err() == nil {
		until := b.quota.pausedUntil(key)
		if !time.Now().Before(until) {
			return
		}
		interrupt.Await(ctx, b.client.ctx.Done(), until)
	}
}

// throttled takes a response's throttle time. Unless it answered early, the broker has made the pause itself.
func (b *broker) throttled(ctx context.Context, s *socket, key kmsg.Key, millis int32, answeredEarly bool) {
	if millis <= 0 {
		return
	}
	c, now := b.client, time.Now()
	pause := time.Duration(millis) * time.Millisecond
	lost := pause
	if answeredEarly {
		s.mutedUntil = now.Add(pause)
		lost = b.quota.pause(key, now, s.mutedUntil)
	}
	c.counters.countThrottle(b.addr, lost)
	c.config.Logger.DebugContext(ctx, "throttled", "broker", b.addr, "request", key.Name(), "pause", pause)
	c.noticeOnce(ctx, "throttled", fmt.Sprintf("broker %s has throttled client %q for %v; reading goes on at the pace of its quota", b.addr, c.config.ClientID, pause))
}

// errMuted discards a connection. A request that need not pause would wait on it all the same.
var errMuted = errors.New("the broker is not reading from this connection")

// isMutedFor leaves a short wait to the request, as a new connection would take as long.
func (s *socket) isMutedFor(key kmsg.Key) bool {
	bearable := min(time.Second, s.client.config.RequestTimeout/4)
	if keepsMembership(key) {
		bearable /= 20
	}
	return time.Until(s.mutedUntil) > bearable
}
