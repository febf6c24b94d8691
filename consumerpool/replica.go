package consumerpool

import (
	"cmp"
	"errors"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
)

const (
	// replicaLease is how long a leader's choice of replica holds, as in Java.
	replicaLease = 5 * time.Minute
	// replicaPatience is how long a replica may lack what the leader has. One that is in
	// sync hears of a new high watermark up to replica.fetch.wait.max.ms late.
	replicaPatience = 2 * time.Second
	// leaderSpell is how long the leader serves after a replica has failed.
	leaderSpell = 10 * time.Second
)

// replicaState is a consumer's use of a follower (KIP-392). A follower only ever gives
// records: whatever else it says sends the consumer back to the leader.
type replicaState struct {
	// replica was named by the leader of checkedUnder, and holds until leaseEnd.
	replica      string
	leaseEnd     time.Time
	laggingSince time.Time
	leaderUntil  time.Time
}

// route says where the next fetch goes, once the leader is known.
func (c *consumer) route(now time.Time) (addr string, _ kclient.Route) {
	switch {
	case now.Before(c.leaderUntil):
		return c.leader.Addr, kclient.ToLeader
	case c.replica != "" && now.Before(c.leaseEnd):
		return c.replica, kclient.ToReplica
	}
	return c.leader.Addr, kclient.ViaLeader
}

// refer takes a leader's answer that names a replica.
func (c *consumer) refer(replica string, now time.Time) {
	c.replica, c.leaseEnd, c.laggingSince = replica, now.Add(replicaLease), time.Time{}
	if replica == "" { // a broker that is newer than our metadata
		c.leader = kclient.Leader{}
		c.leaderUntil = now.Add(time.Second)
	}
}

var errReplicaLags = errors.New("it lags behind the leader")

// absorbReplicas is [consumer.absorb] for a follower's answer, or the request's error.
func (c *consumer) absorbReplicas(result *kclient.PartitionFetch, err error, longPoll, anyData bool, now time.Time) {
	c.queue(result, now)
	err = cmp.Or(err, result.Err)
	// It has the position's records, and has yet to hear that they are committed.
	uncommitted := errors.Is(err, cluster.OffsetNotAvailable)
	switch {
	case uncommitted:
		c.pause(now)
		c.lag(now)
		return
	case err != nil:
		c.leaveReplica(err, now)
		return
	case !result.Answered:
		if !anyData {
			c.pause(now)
		}
		return
	}
	wasCaughtUp := c.caughtUp
	c.end, c.highWatermark = max(c.end, result.End), max(c.highWatermark, result.HighWatermark)
	c.caughtUp = result.Batches == nil && c.fetchFrom.Offset >= result.End
	withheld := result.Batches == nil && result.Declined == 0 && !c.caughtUp && !anyData
	c.pace(result, withheld, wasCaughtUp && !longPoll, now)
	if isBehind := c.caughtUp && c.fetchFrom.Offset < max(c.end, c.until); isBehind || withheld {
		c.lag(now)
	} else {
		c.laggingSince = time.Time{}
	}
}

func (c *consumer) lag(now time.Time) {
	c.laggingSince = cmp.Or(c.laggingSince, now)
	if now.Sub(c.laggingSince) >= replicaPatience {
		c.leaveReplica(errReplicaLags, now)
	}
}

func (c *consumer) leaveReplica(cause error, now time.Time) {
	c.pool.stats.ReplicaFallbacks++
	c.pool.session.Logger.DebugContext(c.logContext(), "going back to the leader", "partition", c.partition, "replica", c.replica, "error", cause)
	c.replicaState = replicaState{leaderUntil: now.Add(leaderSpell)}
	c.caughtUp, c.retryAt, c.pauses = false, time.Time{}, nil
}
