// Package registry decodes keys and values in Confluent's framing, whose Avro,
// Protobuf or JSON schemas are in a Schema Registry.
//
// docs/registry.md has the rules by which versions merge, and the limits.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

const (
	defaultRequestTimeout = 10 * time.Second
	defaultRetryTimeout   = 30 * time.Second
	maxResponseBytes      = 32 << 20
)

// Config says how to reach a registry. Only URL is needed.
type Config struct {
	// URL is such as https://user:password@host:8081 (Confluent's
	// schema.registry.url). Commas separate the addresses of one registry, which
	// are tried in turn. Without a scheme it is http, or https if TLS is set.
	URL string
	// Username and Password are for basic authentication, and beat those in URL.
	Username, Password string
	// Token is asked for a bearer token before each request, from any goroutine.
	// It takes the place of basic authentication.
	Token func(context.Context) (string, error)
	// Header is added to each request. Confluent Cloud needs two with its tokens.
	Header http.Header
	// TLS is for https addresses; nil trusts the system's authorities.
	TLS *tls.Config
	// RequestTimeout bounds one request. The default is 10 seconds.
	RequestTimeout time.Duration
	// RetryTimeout is for how long an outage is retried. The default is 30 seconds.
	RetryTimeout time.Duration
	// Logger hears of retries, and of JSON fields that are skipped. The default is slog's.
	Logger *slog.Logger
}

// Client fetches schemas and keeps them. It is safe for concurrent use, and one
// can serve many decoders. It holds no idle connections, so it needs no closing.
type Client struct {
	addresses    []address
	retryTimeout time.Duration
	logger       *slog.Logger
	cache        *cache
}

type address struct {
	url string // without credentials
	api *sr.Client
}

// New checks the settings, without connecting. Its errors match [offsetrange.ErrInvalid].
func New(config Config) (*Client, error) {
	if config.RequestTimeout < 0 || config.RetryTimeout < 0 {
		return nil, invalid.Errorf("the schema registry's timeouts must not be negative")
	}
	locations, err := parseURLs(config.URL, config.TLS != nil)
	if err != nil {
		return nil, err
	}
	c := newClient(config)
	for _, location := range locations {
		if err := c.addAddress(location, config); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func newClient(config Config) *Client {
	return &Client{retryTimeout: cmp.Or(config.RetryTimeout, defaultRetryTimeout), logger: cmp.Or(config.Logger, slog.Default()), cache: newCache()}
}

// idleTimeout lets a run of look-ups share a connection. It is short, as a client is never closed.
const idleTimeout = 200 * time.Millisecond

// addAddress takes the credentials and TLS settings that are for this address.
func (c *Client) addAddress(location *url.URL, config Config) error {
	httpClient := &http.Client{
		Timeout:       cmp.Or(config.RequestTimeout, defaultRequestTimeout),
		Transport:     boundedTransport{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS.Clone(), IdleConnTimeout: idleTimeout}},
		CheckRedirect: sameOriginOnly,
	}
	public := *location
	public.User = nil
	api, err := sr.NewClient(sr.URLs(public.String()), sr.HTTPClient(httpClient),
		sr.UserAgent("karrow/"+cluster.Version()), sr.PreReq(config.authorizer(location.User)))
	if err != nil {
		return err
	}
	c.addresses = append(c.addresses, address{public.String(), api})
	return nil
}

// sameOriginOnly keeps credentials from following a redirect to another port or to plain HTTP, as Go lets them.
func sameOriginOnly(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func parseURLs(list string, secure bool) (locations []*url.URL, err error) {
	for text := range strings.SplitSeq(list, ",") {
		location, err := parseURL(strings.TrimSpace(text), secure)
		if err != nil {
			return nil, err
		}
		locations = append(locations, location)
	}
	return locations, nil
}

// parseURL never quotes text, since any part of a malformed URL may be a password.
func parseURL(text string, secure bool) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		scheme := "http://"
		if secure {
			scheme = "https://"
		}
		text = scheme + text
	}
	location, err := url.Parse(text)
	if err != nil || location.Hostname() == "" || (location.Scheme != "http" && location.Scheme != "https") ||
		strings.ContainsAny(text, "?#") || strings.Contains(location.Path, "@") {
		return nil, invalid.Errorf("the schema registry's URL must be http[s]://[user:password@]host[:port][/path], " +
			"with any of / ? # %% , and blanks in the user and password percent-encoded")
	}
	return location, nil
}

func (config Config) authorizer(user *url.Userinfo) func(*http.Request) error {
	if config.Username != "" || config.Password != "" {
		user = url.UserPassword(config.Username, config.Password)
	}
	return func(request *http.Request) (err error) {
		maps.Copy(request.Header, config.Header)
		var token string
		if config.Token != nil {
			token, err = config.Token(request.Context())
			if err != nil {
				return tokenError{err}
			}
		}
		token = strings.TrimSpace(token)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		} else if user != nil {
			password, _ := user.Password()
			request.SetBasicAuth(user.Username(), password)
		}
		return nil
	}
}

type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// ask makes a request, and repeats it at each address in turn while the failure
// may pass. Since a replica may lag, something is missing only if every address
// says so, and goes on saying so for so many rechecks.
func (c *Client) ask(ctx context.Context, what string, rechecks int, request func(*sr.Client) (sr.Schema, error)) (sr.Schema, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	schema, err := backoff.Retry(ctx, func() (sr.Schema, error) {
		schema, failure := c.askEach(ctx, what, request)
		switch {
		case failure == nil:
			return schema, nil
		case failure.notFound && rechecks > 0:
			rechecks--
		case !failure.passing:
			return schema, backoff.Permanent(failure)
		}
		return schema, failure
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.retryTimeout))
	if err != nil && ctx.Err() != nil {
		return schema, context.Cause(ctx)
	}
	return schema, err
}

// askEach returns the first schema that an address has, or else the failure that
// leaves the most doubt.
func (c *Client) askEach(ctx context.Context, what string, request func(*sr.Client) (sr.Schema, error)) (_ sr.Schema, outcome *requestError) {
	for _, to := range c.addresses {
		schema, err := request(to.api)
		if err == nil && schema.Schema == "" {
			err = errors.New("the answer holds no schema")
		}
		if err == nil {
			return schema, nil
		}
		failure := explain(to.url, what, err)
		if !failure.passing && !failure.notFound {
			return schema, failure
		}
		c.logger.DebugContext(ctx, "a request to the schema registry failed", "error", failure)
		if outcome == nil || outcome.noSuchSchema || failure.passing {
			outcome = failure
		}
	}
	return sr.Schema{}, outcome
}
