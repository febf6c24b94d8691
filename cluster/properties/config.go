package properties

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// setters holds the supported settings under their Java names.
var setters = map[string]func(*cluster.Config, string) error{
	"bootstrap.servers": setBrokers,
	"client.id": func(c *cluster.Config, value string) error {
		c.ClientID = value
		if value == "" { // Java's way of asking for the default.
			return nil
		}
		return cluster.ValidateClientID(value)
	},
	"isolation.level":                    setIsolation,
	"connections.max.idle.ms":            setIdleTimeout,
	"socket.connection.setup.timeout.ms": func(c *cluster.Config, value string) error { return setMillis(&c.DialTimeout, value) },
	"request.timeout.ms":                 func(c *cluster.Config, value string) error { return setMillis(&c.RequestTimeout, value) },
	"default.api.timeout.ms":             func(c *cluster.Config, value string) error { return setMillis(&c.RetryTimeout, value) },
}

// javaNames translates librdkafka's names.
var javaNames = map[string]string{
	"metadata.broker.list": "bootstrap.servers",
	"socket.timeout.ms":    "request.timeout.ms",
}

var quoted = regexp.MustCompile(`^["'].*["']$`)

func (p Property) name() string {
	name := strings.TrimPrefix(strings.ToLower(p.Key), "kafka.")
	if java, ok := javaNames[name]; ok {
		return java
	}
	return name
}

// Config applies the settings. It skips those that [List.Unknown] lists, but a
// security setting that cannot be honoured is an error.
func (l List) Config() (cluster.Config, error) {
	last := make(map[string]Property)
	for _, p := range l {
		last[p.name()] = p
	}
	for _, p := range l {
		if p == last[p.name()] && quoted.MatchString(p.Value) && (setters[p.name()] != nil || p.name() == protocolName) {
			return cluster.Config{}, offsetrange.Invalidf("%s: remove the quotes, which would be part of the value", p.Key)
		}
	}
	if err := checkSecurity(last); err != nil {
		return cluster.Config{}, err
	}
	var config cluster.Config
	for _, name := range slices.Sorted(maps.Keys(last)) {
		if set, ok := setters[name]; ok {
			if err := set(&config, last[name].Value); err != nil {
				return cluster.Config{}, offsetrange.Invalidf("%s: %w", last[name].Key, err)
			}
		}
	}
	return config, nil
}

// Unknown lists the keys that [List.Config] neither uses nor refuses.
func (l List) Unknown() []string {
	var keys []string
	for _, p := range l {
		if setters[p.name()] == nil && !isSecurity(p.name()) {
			keys = append(keys, p.Key)
		}
	}
	return keys
}

func setBrokers(c *cluster.Config, value string) error {
	for broker := range strings.SplitSeq(value, ",") {
		if broker = strings.TrimSpace(broker); broker != "" {
			c.Brokers = append(c.Brokers, broker)
		}
	}
	return checkListeners(c.Brokers)
}

func setIsolation(c *cluster.Config, value string) error {
	for _, level := range []cluster.Isolation{cluster.ReadCommitted, cluster.ReadUncommitted} {
		if strings.EqualFold(value, level.String()) {
			c.Isolation = level
			return nil
		}
	}
	return fmt.Errorf("%q is neither read_committed nor read_uncommitted", value)
}

func setIdleTimeout(c *cluster.Config, value string) error {
	if value == "-1" || value == "0" { // "Never", in Java and in librdkafka.
		c.IdleTimeout = longestTimeout
		return nil
	}
	return setMillis(&c.IdleTimeout, value)
}

// longestTimeout is as good as none, yet safe to add to the time of day.
const longestTimeout = time.Duration(math.MaxInt64 / 4)

func setMillis(timeout *time.Duration, value string) error {
	millis, err := strconv.ParseInt(value, 10, 64)
	if err != nil || millis <= 0 {
		return fmt.Errorf("%q is not a positive whole number of milliseconds", value)
	}
	*timeout = time.Duration(min(millis, longestTimeout.Milliseconds())) * time.Millisecond
	return nil
}
