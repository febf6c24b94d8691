package oauthbearer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/karrow-go/karrow/cluster"
)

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
