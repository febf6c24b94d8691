package clientconfig

import (
	"time"

	"github.com/karrow-go/karrow/cluster"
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
	s := l.settings()
	for _, p := range l {
		var mistake error
		switch name := p.name(); {
		case name == instanceID:
			// An empty one is refused: an unset variable would otherwise make the member dynamic.
			m.InstanceID = s.quotable(name)
			mistake = cluster.ValidateGroupInstanceID(m.InstanceID)
		case durations[name] != nil:
			mistake = setMillis(durations[name], s.quotable(name))
		default:
			others = append(others, p)
		}
		if mistake != nil {
			s.failf(p.name(), "%w", mistake)
		}
	}
	return m, others, s.err
}
