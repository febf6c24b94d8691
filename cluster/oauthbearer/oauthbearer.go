// Package oauthbearer signs in to Kafka with SASL OAUTHBEARER (RFC 7628).
//
// The tokens come from a function of yours, or from [ClientCredentials].
package oauthbearer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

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
	tokens     *tokencache.Cache[string]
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
	tokens *tokencache.Cache[string]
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

// Refused is also called by the client, for brokers that refuse with an error code.
func (s *session) Refused() { s.tokens.Forget(s.token) }

// ClientCredentials gets tokens by OAuth's client credentials grant. Its method
// Token fits [Config].
type ClientCredentials struct {
	// TokenURL is the identity provider's token endpoint (sasl.oauthbearer.token.endpoint.url).
	TokenURL               string
	ClientID, ClientSecret string
	// Scope, whose parts are separated by blanks, and Audience are sent if they are set.
	Scope, Audience string
	// TLS is for an https endpoint; nil trusts the system's authorities.
	TLS *tls.Config

	_ [0]func() // not comparable, so that any field can be added
}

// String leaves the secret out.
func (c ClientCredentials) String() string { return fmt.Sprintf("{ClientID:%s}", c.ClientID) }

// GoString keeps the secret out of %#v too.
func (c ClientCredentials) GoString() string { return "oauthbearer.ClientCredentials" + c.String() }

// Token asks the endpoint for a new token. If the endpoint refuses the client,
// the error matches [cluster.ErrAccessDenied].
func (c ClientCredentials) Token(ctx context.Context) (token string, expiry time.Time, err error) {
	endpoint, err := url.Parse(c.TokenURL)
	if err != nil || endpoint.Host == "" {
		return "", time.Time{}, errors.New("the token endpoint is not an http or https URL")
	}
	grant := clientcredentials.Config{TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: strings.Fields(c.Scope)}
	if c.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {c.Audience}}
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS.Clone(), DisableKeepAlives: true},
		// A redirect could carry the secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	granted, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return "", time.Time{}, fmt.Errorf("token endpoint %s%s: %w", endpoint.Host, endpoint.Path, c.explain(err))
	}
	return granted.AccessToken, granted.Expiry, nil
}

// explain leaves out the URL's query and the response's body, where a secret may be.
func (c ClientCredentials) explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	reason := strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode + " " + refusal.ErrorDescription)
	if c.ClientSecret != "" {
		reason = strings.NewReplacer(c.ClientSecret, "[secret]", url.QueryEscape(c.ClientSecret), "[secret]").Replace(reason)
	}
	switch refusal.Response.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w: %.300q; check the client ID, secret and scope", cluster.ErrAccessDenied, reason)
	}
	return fmt.Errorf("%.300q", reason)
}
