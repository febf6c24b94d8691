package clientconfig

import (
	"context"
	"crypto/tls"
	"net/http"
	"regexp"
	"strings"

	"github.com/karrow-go/karrow/cluster/oauthbearer"
	"github.com/karrow-go/karrow/internal/base/tokencache"
)

// Registry is the settings of a Schema Registry's client, named as in package
// registry's Config, which its FromProperties fills in with them.
type Registry struct {
	URL                string                                // schema.registry.url
	Username, Password string                                // basic.auth.*
	Token              func(context.Context) (string, error) // bearer.auth.*
	Header             http.Header                           // bearer.auth.logical.cluster and .identity.pool.id
	TLS                *tls.Config                           // schema.registry.ssl.*
}

const registryPrefix = "schema.registry."

var (
	registryName = regexp.MustCompile(`^schema\.registry\.(url$|(enable\.)?ssl\.)|^(basic|bearer)\.auth\.`)
	// idleBearerName is for those who cache or check tokens.
	idleBearerName = regexp.MustCompile(`^bearer\.auth\.(cache\.expiry\.buffer\.seconds|(scope|sub)\.claim\.name)$`)
)

// Registry applies the Schema Registry's settings. [List.Config] does not check
// them, so that they cannot stop a program that needs no registry.
func (l List) Registry() (Registry, error) {
	s := l.settings()
	r := Registry{URL: s.get(registryPrefix + "url"), Header: http.Header{}}
	r.Username, r.Password = s.basicAuth()
	for name, header := range map[string]string{"bearer.auth.logical.cluster": "Target-Sr-Cluster", "bearer.auth.identity.pool.id": "Confluent-Identity-Pool-Id"} {
		if value := s.get(name); value != "" {
			r.Header.Set(header, value)
		}
	}
	isTLSName := func(name string) bool {
		return strings.HasPrefix(name, registryPrefix) && registryName.MatchString(name)
	}
	if s.unasked(isTLSName) != nil || s.has(registryPrefix+"ssl.endpoint.identification.algorithm") {
		r.TLS = s.tls(registryPrefix)
	}
	r.Token = s.bearerAuth(r.TLS)
	s.refuseUnasked(registryName.MatchString)
	if s.err != nil {
		return Registry{}, s.err
	}
	return r, nil
}

func (s *settings) basicAuth() (user, password string) {
	const infoName = "basic.auth.user.info"
	given := s.raw(infoName).Value != ""
	switch source := s.choice("basic.auth.credentials.source", "URL", "USER_INFO", "SASL_INHERIT"); {
	case source == "SASL_INHERIT":
		_, options := s.jaas()
		return s.userAndPassword(options)
	case source == "USER_INFO", source == "" && given:
		var ok bool
		user, password, ok = strings.Cut(s.get(infoName), ":")
		if !ok {
			s.failf(infoName, "it must be user:password")
		}
	}
	return user, password
}

// bearerAuth reaches the issuer with the registry's TLS, as Confluent's client does.
func (s *settings) bearerAuth(issuerTLS *tls.Config) func(context.Context) (string, error) {
	const bearer = "bearer.auth."
	s.ignore(idleBearerName)
	switch source := s.choice(bearer+"credentials.source", "STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"); source {
	case "SASL_OAUTHBEARER_INHERIT":
		_, options := s.jaas()
		tokens := s.tokens(options)
		s.check(jaasName, options.err)
		return tokencache.New(tokens).Get
	case "OAUTHBEARER":
		const urlName = bearer + "issuer.endpoint.url"
		return tokencache.New(s.grant(urlName, oauthbearer.ClientCredentials{
			TokenURL: s.get(urlName), ClientID: s.get(bearer + "client.id"), ClientSecret: s.get(bearer + "client.secret"), Scope: s.get(bearer + "scope"),
			TLS: issuerTLS,
		})).Get
	default:
		if token := s.get(bearer + "token"); token != "" {
			return func(context.Context) (string, error) { return token, nil }
		}
		if source != "" {
			s.failf(bearer+"token", "%s needs it", source)
		}
		return nil
	}
}
