// Package cluster says how to reach a Kafka cluster, and what comes back from it
// besides records: errors and statistics.
//
// Fill in a [Config], or have package properties read one from a
// client.properties file, and give it to batch.Open. Tell failures apart with
// [errors.Is]: by kind, such as [ErrUnreachable] and [ErrAccessDenied], or by
// Kafka's own [ErrorCode].
package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/segmentio/kafka-go/sasl"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/tracing"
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

// Config says how to reach a cluster. Only Brokers is required.
type Config struct {
	// Brokers is host:port of one or more brokers (bootstrap.servers). The port
	// defaults to 9092.
	Brokers []string
	// ClientID names this client in broker logs and quotas (client.id). Default "karrow".
	ClientID string
	// Rack is the zone that this client is in (client.rack). Brokers with a
	// replica.selector.class then have it read from a replica in the same one.
	Rack string
	// Isolation is isolation.level. It also decides what "latest" means.
	Isolation Isolation

	// TLS turns on encryption. Host names are verified unless it says otherwise.
	TLS *tls.Config
	// SASL authenticates each connection, with PLAIN from kafka-go, a mechanism from
	// package scram, oauthbearer, kerberos or mskiam, or your own. A connection is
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

	// Logger receives karrow's log, with the context of the call that a record is
	// about. Decoders without a logger of their own use it too. The default is silence.
	// A panic in its handler fails the next read that takes a step.
	Logger *slog.Logger
	// Tracer is told of plans, fetches, decoding and commits. It may be nil.
	Tracer tracing.Tracer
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

// NoticeKey is an attribute of the warnings about a state of the cluster that karrow rides
// out, and that no result shows. Its value names the kind, such as "throttled".
const NoticeKey = "notice"

// ValidateClientID allows any text in UTF-8 without control characters, of up to 32,767 bytes.
func ValidateClientID(id string) error {
	if id == "" || len(id) > math.MaxInt16 {
		return invalid.Errorf("client ID must have 1 to %d bytes, not %d", math.MaxInt16, len(id))
	}
	if !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return invalid.Errorf("client ID %q has a control character, or is not UTF-8", id)
	}
	return nil
}

var illegalInInstanceID = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// ValidateGroupInstanceID applies Kafka's rules for group.instance.id, which
// are those for topic names.
func ValidateGroupInstanceID(id string) error {
	const maxLength = 249
	if id == "." || id == ".." {
		return invalid.Errorf("group instance ID %q is not allowed", id)
	}
	if id == "" || len(id) > maxLength {
		return invalid.Errorf("group instance ID must have 1 to %d characters, not %d", maxLength, len(id))
	}
	if illegal := illegalInInstanceID.FindString(id); illegal != "" {
		return invalid.Errorf("group instance ID %q contains %q; only ASCII letters, digits, '.', '_' and '-' are allowed", id, illegal)
	}
	return nil
}
