package clientconfig

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/cluster"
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

// synonyms gives one name to a setting that has several.
var synonyms = map[string]string{
	"metadata.broker.list": "bootstrap.servers",
	"socket.timeout.ms":    "request.timeout.ms",
	"sasl.mechanisms":      "sasl.mechanism",

	"sasl.oauthbearer.client.credentials.client.id":     "sasl.oauthbearer.client.id",
	"sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
}

func (p Property) name() string {
	name := strings.TrimPrefix(strings.ToLower(p.Key), "kafka.")
	if short := strings.TrimPrefix(name, registryPrefix); registryName.MatchString(short) {
		return short
	}
	return cmp.Or(synonyms[name], name)
}

// Config applies the settings, and reads the files and variables that they
// name. It skips those that [List.Unknown] lists, but a security setting that
// cannot be honoured is an error.
func (l List) Config() (cluster.Config, error) {
	s := l.settings()
	var config cluster.Config
	for _, name := range slices.Sorted(maps.Keys(setters)) {
		if s.has(name) {
			if err := setters[name](&config, s.quotable(name)); err != nil {
				s.failf(name, "%w", err)
			}
		}
	}
	s.secure(&config)
	if s.err != nil {
		return cluster.Config{}, s.err
	}
	return config, nil
}

var usualKey = regexp.MustCompile(`^[a-z]+(\.[a-z]+)+$`)

// Unknown lists the keys that [List.Config] and [List.Registry] neither use nor
// refuse. A stray line, which may be part of a secret, is not quoted.
func (l List) Unknown() []string {
	var keys []string
	for _, p := range l {
		switch name := p.name(); {
		case setters[name] != nil, securityName.MatchString(name), registryName.MatchString(name), strings.HasPrefix(name, providersName):
		case strings.Trim(p.Value, "=") == "" && !usualKey.MatchString(p.Key):
			keys = append(keys, "(a line without a value)")
		default:
			keys = append(keys, p.Key)
		}
	}
	return slices.Compact(keys)
}

func splitList(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func setBrokers(c *cluster.Config, value string) error {
	c.Brokers = splitList(value)
	return nil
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
