// Package cluster talks to Kafka brokers: connections, metadata, offset
// look-ups and fetches. Most programs only fill in a [Config].
//
// kafka-go dials, does TLS, and pools the sockets. The requests are our
// own, because its consumer calls hide what a reader needs in order to
// prove that it missed nothing: aborted transactions, topic IDs, leader epochs.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"

	"github.com/karrow-go/karrow/offsetrange"
)

// Isolation says whether the records of aborted and open transactions are read.
type Isolation int

const (
	// ReadCommitted hides aborted records, and stops before an open transaction.
	ReadCommitted Isolation = iota
	// ReadUncommitted reads every record. It is Spark's default.
	ReadUncommitted
)

// String gives the level's name in Kafka's isolation.level.
func (i Isolation) String() string {
	if i == ReadUncommitted {
		return "read_uncommitted"
	}
	return "read_committed"
}

func (i Isolation) wire() int8 {
	if i == ReadUncommitted {
		return 0
	}
	return 1
}

// Config says how to reach a cluster. Only Brokers is required.
type Config struct {
	// Brokers is host:port of one or more brokers (bootstrap.servers). The port
	// defaults to 9092.
	Brokers []string
	// ClientID names this client in broker logs and quotas (client.id). Default "karrow".
	ClientID string
	// Isolation is isolation.level. It also decides what "latest" means.
	Isolation Isolation

	// TLS turns on encryption. Host names are verified unless it says otherwise.
	TLS *tls.Config
	// SASL authenticates each connection, with PLAIN or SCRAM from kafka-go, a
	// mechanism from package oauthbearer or mskiam, or your own. A connection is
	// replaced shortly before its session ends (connections.max.reauth.ms).
	SASL sasl.Mechanism
	// Dial opens sockets, for proxies and tunnels. The default is plain TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// DialTimeout bounds connecting with TLS, and each step of SASL
	// (socket.connection.setup.timeout.ms). Default 5 s.
	DialTimeout time.Duration
	// RequestTimeout is how long a broker may stay silent on a request
	// (request.timeout.ms). Default 30 s.
	RequestTimeout time.Duration
	// RetryTimeout is how long a look-up is retried while brokers fail or leaders
	// move (default.api.timeout.ms). Default 60 s. A cluster that has never
	// answered is given three tries instead, so that a wrong address fails fast.
	RetryTimeout time.Duration
	// IdleTimeout closes a connection that has not been used for this long
	// (connections.max.idle.ms). Default 5 min, half of the brokers' own default.
	IdleTimeout time.Duration

	// Logger receives karrow's log. The default is silence.
	Logger *slog.Logger
}

// String names the brokers and the kind of security, and no secret.
func (c Config) String() string {
	mechanism := "none"
	if c.SASL != nil {
		mechanism = c.SASL.Name()
	}
	return fmt.Sprintf("{Brokers:%v ClientID:%s Isolation:%v TLS:%t SASL:%s}", c.Brokers, c.ClientID, c.Isolation, c.TLS != nil, mechanism)
}

// GoString keeps secrets out of %#v too.
func (c Config) GoString() string { return "cluster.Config" + c.String() }

func (c Config) withDefaults() (Config, error) {
	if len(c.Brokers) == 0 {
		return c, offsetrange.Invalidf("no broker address is given")
	}
	brokers := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		var err error
		if brokers[i], err = normalizeAddress(broker); err != nil {
			return c, err
		}
	}
	if min(c.DialTimeout, c.RequestTimeout, c.RetryTimeout, c.IdleTimeout) < 0 {
		return c, offsetrange.Invalidf("connection timeouts must not be negative")
	}
	if c.Isolation != ReadCommitted && c.Isolation != ReadUncommitted {
		return c, offsetrange.Invalidf("unknown isolation level %d", int(c.Isolation))
	}
	c.Brokers = brokers
	c.ClientID = cmp.Or(c.ClientID, "karrow")
	c.DialTimeout = cmp.Or(c.DialTimeout, 5*time.Second)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 30*time.Second)
	c.RetryTimeout = cmp.Or(c.RetryTimeout, time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 5*time.Minute)
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	return c, ValidateClientID(c.ClientID)
}

// normalizeAddress also drops the listener name that Kafka's own clients
// accept, as in PLAINTEXT://host:9092.
func normalizeAddress(broker string) (string, error) {
	address := strings.TrimSpace(broker)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		address += ":9092"
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host == "" || strings.ContainsAny(host, ", @/") {
		if at := strings.LastIndexByte(broker, '@'); at >= 0 { // what is before it may be a password
			broker = "..." + broker[at:]
		}
		if before, _, ok := strings.Cut(broker, "="); ok { // and so may be other settings on the same line
			broker = before + "=..."
		}
		return "", offsetrange.Invalidf("broker address %q is not host:port", broker)
	}
	return address, nil
}

var illegalInID = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// ValidateClientID allows ASCII letters, digits, '.', '_' and '-'.
func ValidateClientID(id string) error { return validateID("client ID", id) }

// ValidateGroupInstanceID applies Kafka's rules for group.instance.id, which
// are those for topic names.
func ValidateGroupInstanceID(id string) error {
	if id == "." || id == ".." {
		return offsetrange.Invalidf("group instance ID %q is not allowed", id)
	}
	return validateID("group instance ID", id)
}

func validateID(what, id string) error {
	const maxLength = 249
	if id == "" || len(id) > maxLength {
		return offsetrange.Invalidf("%s must have 1 to %d characters, not %d", what, maxLength, len(id))
	}
	if illegal := illegalInID.FindString(id); illegal != "" {
		return offsetrange.Invalidf("%s %q contains %q; only ASCII letters, digits, '.', '_' and '-' are allowed", what, id, illegal)
	}
	return nil
}
