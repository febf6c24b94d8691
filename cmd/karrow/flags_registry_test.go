package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/internal/testkit/testsecure"
)

// witness is a registry and a token endpoint, which notes the credentials that it is shown.
type witness struct {
	*httptest.Server
	mu    sync.Mutex
	shown string
}

func newWitness(t *testing.T, status int, secure *tls.Config) *witness {
	t.Helper()
	w := &witness{}
	w.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.shown = r.Header.Get("Authorization") + r.Header.Get("Target-Sr-Cluster")
		if user, password, ok := r.BasicAuth(); ok {
			w.shown = user + ":" + password
		}
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			w.shown += "certificate"
		}
		answer.Header().Set("Content-Type", "application/json")
		answer.WriteHeader(status)
		fmt.Fprint(answer, `{"schema":"\"int\"","access_token":"granted"}`)
	}))
	t.Cleanup(w.Close)
	if secure == nil {
		w.Start()
		return w
	}
	w.TLS = secure
	w.StartTLS()
	return w
}

func (w *witness) take() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	shown := w.shown
	w.shown = ""
	return shown
}

func TestRegistryCredentialsGoOnlyWhereTheyWereGivenFor(t *testing.T) {
	topic, pki := topicOf(t, framed(1, "\x0e")), testsecure.NewPKI(t)
	hosts := map[string]*witness{
		"HOME": newWitness(t, http.StatusOK, nil), "AWAY": newWitness(t, http.StatusOK, nil),
		"DOWN": newWitness(t, http.StatusBadGateway, nil), "ISSUER": newWitness(t, http.StatusOK, nil),
		"SECURE": newWitness(t, http.StatusOK, pki.Serve(tls.RequestClientCert)),
	}
	places := []string{"PKI", pki.Dir, "STOREPASS", testsecure.StorePassword}
	for name, host := range hosts {
		places = append(places, name, host.Listener.Addr().String())
	}
	fill := strings.NewReplacer(places...).Replace
	t.Setenv("REGISTRY", hosts["HOME"].URL)
	const (
		url, basic = " schema.registry.url=", " basic.auth.user.info=me:s3cret"
		oauth      = " bearer.auth.credentials.source=OAUTHBEARER bearer.auth.issuer.endpoint.url=http://ISSUER" +
			" bearer.auth.client.id=id bearer.auth.client.secret=s3cret"
		keys = " schema.registry.ssl.truststore.location=PKI/ca.pem schema.registry.ssl.keystore.location=PKI/keystore.p12" +
			" schema.registry.ssl.keystore.password=STOREPASS"
	)
	type shown = map[string]string
	for name, c := range map[string]struct {
		file, flags string
		want        shown
		withheld    string
		code        int
	}{
		"basic":            {file: url + "HOME" + basic, flags: "-r AWAY", withheld: "basic.auth.user.info"},
		"another spelling": {file: " kafka.Schema.Registry.basic.auth.user.info=me:s3cret" + url + "HOME", flags: "-r AWAY", withheld: "user.info"},
		"bearer":           {file: url + "HOME bearer.auth.token=s3cret bearer.auth.logical.cluster=c", flags: "-r AWAY", withheld: "bearer.auth.token"},
		"OAuth":            {file: url + "HOME" + oauth, flags: "-r AWAY", withheld: "bearer.auth.client.secret"},
		"the brokers'":     {file: url + "HOME basic.auth.credentials.source=SASL_INHERIT", flags: "-r AWAY", withheld: "credentials.source"},
		"in the URL":       {file: url + "me:s3cret@HOME", flags: "-r AWAY", withheld: "schema.registry.url"},
		"certificate":      {file: url + "HOME" + keys, flags: "-r SECURE", withheld: "keystore.location"},
		"-X over -F":       {file: url + "HOME" + basic, flags: "-X" + url + "AWAY", withheld: "user.info"},
		"-r over -X":       {flags: "-X" + basic + " -X" + url + "HOME -r AWAY", withheld: "user.info"},
		"https to http":    {file: url + "https://HOME" + basic, flags: "-r http://HOME", withheld: "user.info"},
		"an unknown host":  {file: url + "${env:KARROW_UNSET}" + basic, flags: "-r AWAY", withheld: "user.info"},
		"part of a list":   {file: url + "DOWN" + basic, flags: "-r DOWN,AWAY", want: shown{"DOWN": "me:s3cret"}, withheld: "user.info"},
		"another issuer": {
			file: url + "HOME" + oauth, flags: "-X bearer.auth.issuer.endpoint.url=http://AWAY", withheld: "client.secret", code: exitUsage,
		},

		"the same host":        {file: url + "HOME" + basic, flags: "-r http://HOME/path", want: shown{"HOME": "me:s3cret"}},
		"the same, by name":    {file: url + "${env:REGISTRY}" + basic, flags: "-r HOME", want: shown{"HOME": "me:s3cret"}},
		"the same, in the URL": {file: url + "you:other@AWAY,me:s3cret@HOME", flags: "-r HOME", want: shown{"HOME": "me:s3cret"}},
		"the same, with keys":  {file: url + "SECURE" + keys, flags: "-r https://SECURE", want: shown{"SECURE": "certificate"}},
		"one of a list":        {file: url + "DOWN,HOME" + oauth, flags: "-r HOME", want: shown{"HOME": "Bearer granted", "ISSUER": "id:s3cret"}},
		"no URL with them":     {file: basic, flags: "-r AWAY", want: shown{"AWAY": "me:s3cret"}},
		"new ones in -r":       {file: url + "HOME" + basic, flags: "-r you:other@AWAY", want: shown{"AWAY": "you:other"}},
		"new ones in -X": {
			file: url + "HOME" + basic, flags: "-X basic.auth.user.info=you:other -X" + url + "AWAY", want: shown{"AWAY": "you:other"},
		},
		"new ones beside -r": {file: url + "HOME" + basic, flags: "-X basic.auth.user.info=you:other -r AWAY", want: shown{"AWAY": "you:other"}},
	} {
		t.Run(name, func(t *testing.T) {
			file := writeFile(t, "client.properties", strings.ReplaceAll(fill(c.file), " ", "\n"))
			r := topic.read(append(strings.Fields(fill(c.flags)), "-F", file, "--value", "registry")...)

			assert.Equal(t, c.code, r.code, r.stderr)
			for name, host := range hosts {
				assert.Equal(t, c.want[name], host.take(), name)
			}
			if c.withheld == "" {
				assert.Empty(t, r.stderr)
			} else {
				assert.Regexp(t, "^karrow: warning: withholding credentials.*"+c.withheld, r.stderr)
			}
			assert.NotContains(t, r.stderr, "s3cret")
		})
	}
}
