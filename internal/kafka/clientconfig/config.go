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
	"github.com/karrow-go/karrow/internal/base/textfile"
)

// setters holds the supported settings under their Java names.
var setters = map[string]func(*cluster.Config, string) error{
	"bootstrap.servers": func(c *cluster.Config, value string) error {
		c.Brokers = splitList(value)
		return nil
	},
	"client.id": func(c *cluster.Config, value string) error {
		c.ClientID = value
		if value == "" { // Java's way of asking for the default.
			return nil
		}
		return cluster.ValidateClientID(value)
	},
	"client.rack": func(c *cluster.Config, value string) error {
		c.Rack = value
		return nil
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

// Config is properties.List.Config.
func (l List) Config() (cluster.Config, error) {
	s := l.settings()
	var config cluster.Config
	for _, name := range slices.Sorted(maps.Keys(setters)) {
		if s.has(name) {
			s.check(name, setters[name](&config, s.quotable(name)))
		}
	}
	s.secure(&config)
	if s.err != nil {
		return cluster.Config{}, s.err
	}
	return config, nil
}

var usualKey = regexp.MustCompile(`^[a-z]+(\.[a-z]+)+$`)

// Unknown is properties.List.Unknown.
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

func splitList(value string) []string { return textfile.Items(strings.Split(value, ",")) }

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

// Member is the settings of a group's member that are no durations.
type Member struct{ InstanceID, Protocol, RemoteAssignor string }

// Membership reads a group member's settings, applies the named durations, and
// returns the other settings even after an error.
func (l List) Membership(durations map[string]*time.Duration) (member Member, others List, err error) {
	s := l.settings()
	for _, p := range l {
		switch name := p.name(); {
		case name == "group.instance.id":
			// An empty one is refused: an unset variable would otherwise make the member dynamic.
			member.InstanceID = s.quotable(name)
			s.check(name, cluster.ValidateGroupInstanceID(member.InstanceID))
		case name == "group.protocol":
			member.Protocol = s.choice(name, "classic", "consumer")
		case name == "group.remote.assignor":
			member.RemoteAssignor = s.quotable(name)
		case durations[name] != nil:
			s.check(name, setMillis(durations[name], s.quotable(name)))
		default:
			others = append(others, p)
		}
	}
	return member, others, s.err
}

const protocolName = "security.protocol"

var (
	securityName = regexp.MustCompile(`^(enable\.)?(security|ssl|sasl)\.|^https\.ca\.|security[._-]protocol$`)
	tlsName      = regexp.MustCompile(`^(enable\.)?ssl\.`)
	saslName     = regexp.MustCompile(`^(enable\.)?sasl\.|^https\.ca\.`)
	// otherProtocolName is the protocol under another tool's prefix or spelling.
	otherProtocolName = regexp.MustCompile(`.security[._-]protocol$|^security[_-]protocol$`)
	secureListener    = regexp.MustCompile(`(?i)^(SSL|SASL_SSL|SASL_PLAINTEXT)://`)
	// brokerName is often copied from a broker's file, and means nothing to any client.
	brokerName = regexp.MustCompile(`^(ssl\.client\.auth|sasl\.enabled\.mechanisms|(security|sasl\.mechanism)\.inter\.broker\.protocol)$`)
)

// secure sets TLS and SASL. As in Java, the protocol says which of the other
// settings count. Of those, each is honoured or refused.
func (s *settings) secure(config *cluster.Config) {
	protocol := s.choice(protocolName, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	switch {
	case protocol != "":
		s.ignore(brokerName)
	case s.has(protocolName): // as from a template whose variable was empty
		s.failf(protocolName, "it is empty; use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	default:
		s.refuseSignsOfSecurity(config.Brokers)
	}
	if strings.HasSuffix(protocol, "SSL") {
		config.TLS = s.tls("")
	}
	if strings.HasPrefix(protocol, "SASL") {
		config.SASL = s.sasl()
	} else {
		s.ignore(saslName)
	}
	if config.TLS == nil {
		s.ignore(tlsName)
	}
	for _, name := range s.unasked(otherProtocolName.MatchString) {
		asksForSecurity := !strings.EqualFold(s.raw(name).Value, "PLAINTEXT")
		if asksForSecurity && config.TLS == nil && config.SASL == nil {
			s.failf(name, "the key must be just %s", protocolName)
		}
	}
	s.refuseUnasked(securityName.MatchString)
}

// refuseSignsOfSecurity keeps a forgotten protocol from connecting in the clear.
func (s *settings) refuseSignsOfSecurity(brokers []string) {
	const advice = "set " + protocolName + " too: it is PLAINTEXT by default, and not %s"
	for _, name := range s.unasked(saslName.MatchString) {
		s.failf(name, advice, "SASL_SSL or SASL_PLAINTEXT")
	}
	for _, name := range s.unasked(tlsName.MatchString) {
		s.failf(name, advice, "SSL or SASL_SSL")
	}
	for _, broker := range brokers {
		if listener := secureListener.FindStringSubmatch(broker); listener != nil {
			s.failf("bootstrap.servers", advice, listener[1])
		}
	}
}
