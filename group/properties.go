package group

import (
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/kafka/clientconfig"
)

// FromProperties takes a member's settings from a Kafka client's:
// group.instance.id, session.timeout.ms, heartbeat.interval.ms, max.poll.interval.ms
// and metadata.max.age.ms. It returns the others, even after an error.
//
// The ID is left to the caller, since a shared file must not make a program join.
func FromProperties(list properties.List) (config Config, others properties.List, err error) {
	m, rest, err := clientconfig.Of(list).Membership()
	for _, p := range rest {
		others = append(others, properties.Property(p))
	}
	return Config{
		InstanceID: m.InstanceID, SessionTimeout: m.SessionTimeout, HeartbeatInterval: m.HeartbeatInterval,
		MaxPollInterval: m.MaxPollInterval, DiscoveryInterval: m.DiscoveryInterval,
	}, others, err
}
