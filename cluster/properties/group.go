package properties

import (
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// Membership is the settings of a group's member, named as in package group's
// Config. It has no group.id, since a shared file must not make a program join.
type Membership struct {
	InstanceID        string        // group.instance.id
	SessionTimeout    time.Duration // session.timeout.ms
	HeartbeatInterval time.Duration // heartbeat.interval.ms
	MaxPollInterval   time.Duration // max.poll.interval.ms
	DiscoveryInterval time.Duration // metadata.max.age.ms
}

// Membership applies the settings of a group's member, and returns the others
// even after an error.
func (l List) Membership() (m Membership, others List, err error) {
	const instanceID = "group.instance.id"
	durations := map[string]*time.Duration{
		"session.timeout.ms": &m.SessionTimeout, "heartbeat.interval.ms": &m.HeartbeatInterval,
		"max.poll.interval.ms": &m.MaxPollInterval, "metadata.max.age.ms": &m.DiscoveryInterval,
	}
	last := map[string]Property{}
	for _, p := range l {
		last[p.name()] = p
	}
	for _, p := range l {
		var mistake error
		switch name := p.name(); {
		case durations[name] == nil && name != instanceID:
			others = append(others, p)
		case p != last[name]:
		case name == instanceID:
			// An empty one is refused: an unset variable would otherwise make the member dynamic.
			m.InstanceID, mistake = p.Value, cluster.ValidateGroupInstanceID(p.Value)
		default:
			mistake = setMillis(durations[name], p.Value)
		}
		if mistake != nil && err == nil {
			err = offsetrange.Invalidf("%s: %w", p.Key, mistake)
		}
	}
	return m, others, err
}
