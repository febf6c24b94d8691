// Package oauthbearer signs in to Kafka with SASL OAUTHBEARER (RFC 7628).
//
// The tokens come from a function of yours, or from [ClientCredentials].
package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/tokencache"
)

// Config says where tokens come from. Only Token is required.
type Config struct {
	// Token gets a new token. It is called by one goroutine at a time, and must
	// return when ctx ends. A token is used for four fifths of the time until its
	// expiry, or until a broker refuses it; with a zero expiry, only once.
	//
	// Once the cluster has been reached, an error counts as an outage and is
	// retried, unless it matches [cluster.ErrAccessDenied].
	Token func(ctx context.Context) (token string, expiry time.Time, err error)
	// Extensions are sent with each token (KIP-342), such as Confluent Cloud's
	// logicalCluster and identityPoolId.
	Extensions map[string]string
}

var (
	extensionName = regexp.MustCompile(`^[A-Za-z]+$`)
	printable     = regexp.MustCompile(`^[ -~]+$`)
)

// New returns a mechanism for [cluster.Config]. It asks for no token yet.
func New(config Config) (sasl.Mechanism, error) {
	if config.Token == nil {
		return nil, invalid.Errorf("OAUTHBEARER needs a source of tokens")
	}
	m := &mechanism{tokens: tokencache.New(config.Token)}
	for _, name := range slices.Sorted(maps.Keys(config.Extensions)) {
		if !extensionName.MatchString(name) || name == "auth" || !printable.MatchString(config.Extensions[name]) {
			return nil, invalid.Errorf(`OAUTHBEARER extension %q needs a name of ASCII letters other than "auth", and a value in printable ASCII`, name)
		}
		m.extensions += name + "=" + config.Extensions[name] + separator
	}
	return m, nil
}

const separator = "\x01"

type mechanism struct {
	tokens     *tokencache.Cache
	extensions string
}

func (*mechanism) Name() string     { return "OAUTHBEARER" }
func (m *mechanism) String() string { return m.Name() }

func (m *mechanism) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := m.tokens.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	trimmed := strings.TrimSpace(token)
	if !printable.MatchString(trimmed) {
		m.tokens.Forget(token)
		return nil, nil, errors.New("the token is empty, or is not printable ASCII")
	}
	return &session{m.tokens, token}, []byte("n,," + separator + "auth=Bearer " + trimmed + separator + m.extensions + separator), nil
}

type session struct {
	tokens *tokencache.Cache
	token  string
}

// Next gets nothing from a broker that accepts, and a reason from one that refuses.
func (s *session) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	if len(challenge) == 0 {
		return true, nil, nil
	}
	s.Refused()
	reason := strings.ReplaceAll(string(challenge), strings.TrimSpace(s.token), "[token]")
	return false, nil, fmt.Errorf("%w The broker says of the token %#.300q", cluster.SASLAuthenticationFailed, reason)
}

// Refused is also called by package cluster, for brokers that refuse with an error code.
func (s *session) Refused() { s.tokens.Forget(s.token) }
