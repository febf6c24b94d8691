package clientconfig

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"

	"github.com/karrow-go/karrow/cluster/oauthbearer"
	"github.com/karrow-go/karrow/internal/base/textfile"
)

const (
	oauthPrefix  = "sasl.oauthbearer."
	endpointName = oauthPrefix + "token.endpoint.url"
)

type tokenSource = func(context.Context) (token string, expiry time.Time, err error)

// idleOAuthName is for those who check tokens, which brokers do.
var idleOAuthName = regexp.MustCompile(`^sasl\.oauthbearer\.(jwks\.|expected\.|clock\.skew\.|(scope|sub)\.claim\.name$|header\.urlencode$)`)

func (s *settings) oauth(options *settings) sasl.Mechanism {
	config := oauthbearer.Config{Token: s.tokens(options), Extensions: map[string]string{}}
	for _, prefix := range []string{"extension_", "oauth.sasl.extension.", "unsecuredloginextension_"} {
		for _, name := range options.unasked(func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			config.Extensions[options.raw(name).Key[len(prefix):]] = options.get(name)
		}
	}
	for _, pair := range splitList(s.get(oauthPrefix + "extensions")) {
		name, value, _ := strings.Cut(pair, "=")
		config.Extensions[name] = value
	}
	mechanism, err := oauthbearer.New(config)
	s.check(mechanismName, err)
	return mechanism
}

// tokens reads the names of Java, of librdkafka and, starting with "oauth.", of Strimzi.
func (s *settings) tokens(options *settings) tokenSource {
	s.checkClass(loginHandler, "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler", "OAuthBearerUnsecuredLoginCallbackHandler")
	s.checkClass(oauthPrefix+"jwt.retriever.class", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever")
	s.choice(oauthPrefix+"method", "oidc", "default")
	s.choice(oauthPrefix+"grant.type", "client_credentials")
	s.ignore(idleOAuthName)
	options.latest("oauth.username.claim", "oauth.access.token.is.jwt", "oauth.connect.timeout.seconds", "oauth.read.timeout.seconds")

	if token := options.get("oauth.access.token"); token != "" {
		return func(context.Context) (string, time.Time, error) { return token, time.Time{}, nil }
	}
	if path := options.get("oauth.access.token.location"); path != "" {
		return tokenFile(path)
	}
	address := s.either(endpointName, options, "oauth.token.endpoint.uri")
	if address == "" && options.has(unsecuredClaim+"sub") {
		return unsecuredTokens(options)
	}
	if file, err := url.Parse(address); err == nil && file.Scheme == "file" {
		return tokenFile(cmp.Or(file.Path, file.Opaque))
	}
	return s.grant(endpointName, oauthbearer.ClientCredentials{
		TokenURL:     address,
		ClientID:     s.either(oauthPrefix+"client.id", options, "clientid", "oauth.client.id"),
		ClientSecret: s.either(oauthPrefix+"client.secret", options, "clientsecret", "oauth.client.secret"),
		Scope:        s.either(oauthPrefix+"scope", options, "scope", "oauth.scope"),
		Audience:     options.get("oauth.audience"),
		TLS:          s.endpointTLS(options),
	})
}

// grant checks client credentials whose URL is from the named setting.
func (s *settings) grant(name string, client oauthbearer.ClientCredentials) tokenSource {
	endpoint, err := url.Parse(client.TokenURL)
	isWebURL := err == nil && endpoint.Host != "" && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	if !isWebURL {
		s.failf(name, "OAUTHBEARER needs this to be the http or https URL of a token endpoint")
	}
	if client.ClientID == "" || client.ClientSecret == "" {
		s.failf(name, "the endpoint needs a client ID and a client secret")
	}
	return client.Token
}

func (s *settings) endpointTLS(options *settings) *tls.Config {
	for _, prefix := range []string{"", "oauth."} {
		if options.unasked(func(name string) bool { return strings.HasPrefix(name, prefix+"ssl.") }) != nil {
			return options.tls(prefix)
		}
	}
	return &tls.Config{RootCAs: s.authorities("https.")}
}

// tokenFile reads the file for each connection, as something else renews it.
func tokenFile(path string) tokenSource {
	return func(context.Context) (string, time.Time, error) {
		token, err := readFile(path)
		return textfile.Decode(token), time.Time{}, err
	}
}

const unsecuredClaim = "unsecuredloginstringclaim_"

// unsecuredTokens makes the unsigned tokens of Kafka's default login, which is for development.
func unsecuredTokens(options *settings) tokenSource {
	const lifetimeName = "unsecuredloginlifetimeseconds"
	seconds, err := strconv.ParseInt(cmp.Or(options.get(lifetimeName), "3600"), 10, 32)
	if err != nil {
		options.failf(lifetimeName, "it is not a whole number")
	}
	claims := map[string]any{}
	for _, name := range options.unasked(func(name string) bool { return strings.HasPrefix(name, unsecuredClaim) }) {
		claims[options.raw(name).Key[len(unsecuredClaim):]] = options.get(name)
	}
	return func(context.Context) (string, time.Time, error) { // called by one goroutine at a time
		now := time.Now().Unix()
		claims["iat"], claims["exp"] = now, now+seconds
		payload, err := json.Marshal(claims)
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", time.Unix(now+seconds, 0), err
	}
}
