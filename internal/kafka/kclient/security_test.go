package kclient_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/oauthbearer"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	useTLS    = "security.protocol=SSL\nssl.ca.location=DIR/ca.pem\n"
	useSASL   = "security.protocol=SASL_SSL\nssl.ca.location=DIR/ca.pem\n"
	clearSASL = "security.protocol=SASL_PLAINTEXT\n"
	asAlice   = "sasl.username=alice\nsasl.password=" + password + "\n"
	jaas      = "sasl.jaas.config=org.apache.kafka.common.security."
	oauthJAAS = "sasl.mechanism=OAUTHBEARER\n" + jaas + "oauthbearer.OAuthBearerLoginModule required "
)

func javaStores(kind, trust, key string) string {
	return fmt.Sprintf(`security.protocol=SSL
ssl.protocol=TLS
ssl.truststore.type=%[1]s
ssl.truststore.location=DIR/%[2]s
ssl.truststore.password=%[4]s
ssl.keystore.type=%[1]s
ssl.keystore.location=DIR/%[3]s
ssl.keystore.password=%[4]s
ssl.key.password=%[5]s
`, kind, trust, key, testsecure.StorePassword, testsecure.KeyPassword)
}

func (s secured) filesWorkUnchanged(t *testing.T) {
	type file struct{ listener, text string }
	files := map[string]file{
		"TLS":                 {"tls", useTLS},
		"TLS 1.2, one suite":  {"tls", useTLS + "ssl.enabled.protocols=TLSv1.2,TLSv1.1\nssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"},
		"a folder of CAs":     {"tls", "security.protocol=ssl\nssl.ca.location=DIR/"},
		"JKS, no password":    {"tls", "security.protocol=SSL\nssl.truststore.location=DIR/truststore.jks"},
		"JKS":                 {"mtls", javaStores("JKS", "truststore.jks", "keystore.jks")},
		"PKCS#12":             {"mtls", javaStores("PKCS12", "truststore.p12", "keystore.p12")},
		"PKCS#12 called JKS":  {"mtls", javaStores("JKS", "truststore.p12", "keystore.p12")},
		"one store for both":  {"mtls", javaStores("PKCS12", "keystore.p12", "keystore.p12")},
		"PEM of librdkafka":   {"mtls", useTLS + "ssl.certificate.location=DIR/client.pem\nssl.key.location=DIR/client.key"},
		"SCRAM without TLS":   {"scram", clearSASL + asAlice + "sasl.mechanisms=SCRAM-SHA-512"},
		"SCRAM-SHA-256":       {"sasl", useSASL + asAlice + "sasl.mechanisms=SCRAM-SHA-256"},
		"no SASLprep":         {"sasl", useSASL + "sasl.mechanism=SCRAM-SHA-256\nclient.id=me@host, team=a\nsasl.username=awkward\nsasl.password=" + unprepared},
		"unescaped for kcat":  {"sasl", useSASL + "sasl.mechanisms=PLAIN\nsasl.username=awkward\nsasl.password=" + awkwardPassword},
		"escaped in JAAS":     {"sasl", useSASL + "sasl.mechanism=PLAIN\n" + jaas + `plain.PlainLoginModule required username='awkward' password="s3cret\\"\\\\ ;\=#'\u00e9";`},
		"JAAS of three lines": {"sasl", useSASL + "sasl.mechanism=SCRAM-SHA-512\n" + jaas + "scram.ScramLoginModule required \\\n  username=\"alice\" \\\n  password=\"" + password + "\";"},
		"PEM in the file": {"mtls", fmt.Sprintf(
			"security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.certificates=%s\nssl.keystore.type=PEM\nssl.keystore.certificate.chain=%s\nssl.keystore.key=%s\nssl.key.password=%s",
			s.pki.Inline(t, "ca.pem"), s.pki.Inline(t, "client.pem"), s.pki.Inline(t, "client-encrypted.key"), testsecure.KeyPassword)},
	}
	if s.admin != nil {
		provider := testsecure.NewProvider(t, s.pki, 3600)
		files["OAuth of Java"] = file{"sasl", useSASL + oauthJAAS + `clientId="alice" clientSecret="` + testsecure.ClientSecret +
			`" extension_logicalCluster="c1" ssl.truststore.type="PEM" ssl.truststore.location="DIR/ca.pem";
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.oauthbearer.token.endpoint.url=` + provider.URL}
		files["unsecured OAuth of Java"] = file{"sasl", useSASL + oauthJAAS + `unsecuredLoginStringClaim_sub="alice";`}
	}
	for name, f := range files {
		t.Run(name, func(t *testing.T) {
			var log syncedText
			config := s.config(t, f.listener, strings.ReplaceAll(f.text, "\n", "\r\n"))
			config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			require.NoError(t, s.use(t, config))
			assert.Contains(t, log.String(), "connection opened")
			assert.NotRegexp(t, "s3cret|eyJ", fmt.Sprintf("%s %v %+[2]v %#[2]v %v %#[3]v", &log, config, config.SASL))
		})
	}
	t.Run("any host name", func(t *testing.T) {
		assert.NoError(t, s.use(t, byName(s.config(t, "tls", useTLS+"ssl.endpoint.identification.algorithm="))))
	})
}

func (s secured) failuresNameTheFix(t *testing.T) {
	type attempt struct {
		config cluster.Config
		reason cluster.Reason
		kind   error
		says   string
	}
	stranger := testsecure.NewPKI(t).Dir
	otherCA := "security.protocol=SSL\nssl.ca.location=" + stranger + "/ca.pem\n"
	plain, scram := "sasl.mechanism=PLAIN\n"+asAlice, "sasl.mechanism=SCRAM-SHA-512\n"+asAlice
	const wrong = "sasl.password=wrong-s3cret"
	denied, unreachable := cluster.ErrAccessDenied, cluster.ErrUnreachable

	attempts := map[string]attempt{
		"plaintext to TLS":           {s.config(t, "tls", ""), cluster.HandshakeCut, unreachable, "SSL"},
		"SASL in the clear to TLS":   {s.config(t, "sasl", clearSASL+plain), cluster.HandshakeCut, unreachable, "SASL_SSL"},
		"unknown CA":                 {s.config(t, "tls", otherCA), cluster.UnknownAuthority, denied, "ssl.truststore.location"},
		"unknown CA, any host name":  {s.config(t, "tls", otherCA+"ssl.endpoint.identification.algorithm=none"), cluster.UnknownAuthority, denied, ""},
		"wrong host name":            {byName(s.config(t, "tls", useTLS)), cluster.WrongHostName, denied, "broker.test"},
		"no credentials":             {s.config(t, "scram", ""), cluster.SignInExpected, unreachable, "SASL_PLAINTEXT"},
		"wrong password":             {s.config(t, "scram", clearSASL+scram+wrong), cluster.SignInCut, unreachable, "password"}, // kfake hangs up
		"a mechanism that few offer": {s.config(t, "scram", clearSASL+oauthJAAS+`unsecuredLoginStringClaim_sub="alice";`), cluster.MechanismRefused, denied, "SCRAM-SHA-512"},
	}
	if s.admin != nil {
		for name, a := range map[string]attempt{
			"wrong password":        {s.config(t, "scram", clearSASL+scram+wrong), cluster.AuthenticationFailed, denied, "password"},
			"wrong PLAIN password":  {s.config(t, "sasl", useSASL+plain+wrong), cluster.AuthenticationFailed, denied, "Invalid username or password"},
			"wrong mechanism":       {s.config(t, "scram", clearSASL+plain), cluster.MechanismRefused, denied, `offers "SCRAM-SHA-512", not PLAIN`},
			"SASL to plaintext":     {s.config(t, "plaintext", clearSASL+plain), cluster.NotSASL, denied, "PLAINTEXT"},
			"TLS to plaintext":      {s.config(t, "plaintext", useTLS), cluster.NotTLS, unreachable, "PLAINTEXT"},
			"TLS to SASL_PLAINTEXT": {s.config(t, "scram", useSASL+scram), cluster.NotTLS, unreachable, "SASL_PLAINTEXT"},
			"wrong advertisement":   {s.config(t, "astray", ""), cluster.AdvertisedUnreachable, unreachable, s.addrs["closed"]},
			"expired token": {
				s.config(t, "sasl", useSASL+oauthJAAS+`oauth.access.token="`+testsecure.Token("alice", time.Now().Add(-time.Hour))+`";`),
				cluster.AuthenticationFailed, denied, "invalid_token",
			},
		} {
			attempts[name] = a
		}
	}
	for name, a := range attempts {
		t.Run(name, func(t *testing.T) {
			err := s.use(t, a.config)
			var failure *cluster.ConnectError
			require.ErrorAs(t, err, &failure)
			t.Log(err)
			assert.Equal(t, a.reason, failure.Reason)
			assert.ErrorIs(t, err, a.kind)
			assert.ErrorContains(t, err, a.says)
			assert.NotRegexp(t, "s3cret|eyJ|\n", err.Error())
		})
	}
	for name, text := range map[string]string{
		"no client certificate":    useTLS,
		"a stranger's certificate": useTLS + "ssl.certificate.location=" + stranger + "/client.pem\nssl.key.location=" + stranger + "/client.key",
	} {
		t.Run(name, func(t *testing.T) {
			// Whether the broker's alert arrives before its reset is a race, so the reason is one of two.
			assert.ErrorContains(t, s.use(t, s.config(t, "mtls", text)), "requires a client certificate")
		})
	}
}

// storesByKeytool follows the steps of Kafka's and of Aiven's instructions.
func (s secured) storesByKeytool(t *testing.T) {
	s.needReal(t)
	const store, key = testsecure.StorePassword, testsecure.KeyPassword
	for _, arguments := range []string{
		"-importcert -noprompt -file ca.pem -keystore java-trust.jks -storetype JKS -storepass " + store,
		"-importcert -noprompt -file ca.pem -keystore java-trust.p12 -storetype PKCS12 -storepass " + store,
		"-importkeystore -srckeystore keystore.p12 -srcstorepass " + store + " -srcalias 1 -destalias Alice" +
			" -destkeystore java-key.jks -deststoretype JKS -deststorepass " + store + " -destkeypass " + key,
		"-importkeystore -srckeystore keystore.p12 -srcstorepass " + store + " -destkeystore java-key.p12 -deststorepass " + store,
		// Java 8 encrypted with RC2 and 3DES. This store gets the CA as well.
		"-J-Dkeystore.pkcs12.legacy -importkeystore -srckeystore keystore.p12 -srcstorepass " + store + " -destkeystore java-both.p12 -deststorepass " + store,
		"-J-Dkeystore.pkcs12.legacy -importcert -noprompt -alias ca -file ca.pem -keystore java-both.p12 -storepass " + store,
	} {
		keytool := exec.CommandContext(t.Context(), "keytool", strings.Fields("-J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "+arguments)...)
		keytool.Dir = s.pki.Dir
		output, err := keytool.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	assert.NoError(t, s.use(t, s.config(t, "mtls", javaStores("JKS", "java-trust.jks", "java-key.jks"))))
	assert.NoError(t, s.use(t, s.config(t, "mtls", javaStores("PKCS12", "java-trust.p12", "java-key.p12"))))
	assert.NoError(t, s.use(t, s.config(t, "mtls", javaStores("PKCS12", "java-both.p12", "java-both.p12"))))
}

// acls has the refusals. That Describe and Read are enough, the other tests show.
func (s secured) acls(t *testing.T) {
	s.needReal(t)
	config := s.config(t, "sasl", useSASL+asAlice+"sasl.mechanism=PLAIN")
	for _, topic := range []string{s.topicFor(t), s.topicFor(t, kadm.OpDescribe)} {
		s.admin.Fill(topic, 0, 1, 1)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		_, err := countRows(ctx, config, topic)
		cancel()
		t.Log(err)
		assert.ErrorIs(t, err, cluster.ErrAccessDenied)
		assert.ErrorContains(t, err, topic)
		assert.ErrorContains(t, err, "ACLs that allow Describe and Read")
	}

	source, err := batch.Open(config)
	require.NoError(t, err)
	defer source.Close()
	consume := func(id string) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		stream, err := source.Stream(ctx, batch.Query{Topics: offsetrange.Topics(s.topic)}, batch.StreamOptions{Group: &group.Config{ID: id}})
		if err != nil {
			return err
		}
		defer stream.Close()
		micro, err := stream.Next(ctx)
		if err != nil {
			return err
		}
		for micro.Next() {
		}
		return micro.Commit(ctx)
	}
	assert.ErrorContains(t, consume("others"), "ACL that allows Read on the group")
	assert.NoError(t, consume("readers"))
}

func (s secured) sessionsExpire(t *testing.T) {
	s.needReal(t)
	var log syncedText
	config := s.config(t, "expiring", clearSASL+asAlice+"sasl.mechanism=PLAIN")
	config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	topic, began := s.topicFor(t, kadm.OpDescribe, kadm.OpRead), time.Now()

	stats := testsecure.Follow(t, s.admin, topic, config, func() bool { return time.Since(began) > 3*sessionLifetime })

	t.Logf("%+v", stats)
	assert.Contains(t, log.String(), "session="+sessionLifetime.String())
	assert.Greater(t, stats.Closed, stats.ClosedByPeer, "connections are replaced before the broker ends them")
	assert.Positive(t, stats.Retired)
}

func (s secured) tokensRotate(t *testing.T) {
	s.needReal(t)
	var issued atomic.Int32
	mechanism, err := oauthbearer.New(oauthbearer.Config{Token: func(context.Context) (string, time.Time, error) {
		expiry := time.Now().Add(sessionLifetime)
		if issued.Add(1) == 3 { // one that the broker refuses
			return testsecure.Token("alice", time.Now().Add(-time.Hour)), expiry.Add(time.Hour), nil
		}
		return testsecure.Token("alice", expiry), expiry, nil
	}})
	require.NoError(t, err)
	config := cluster.Config{Brokers: []string{s.addrs["expiring"]}, SASL: mechanism}
	require.Eventually(t, func() bool {
		return ping(t, open(t, s.config(t, "expiring", clearSASL+oauthJAAS+`unsecuredLoginStringClaim_sub="a";`))) == nil
	},
		patience, tick, "the broker has loaded its classes for OAuth, which may outlast a token")

	testsecure.Follow(t, s.admin, s.topicFor(t, kadm.OpDescribe, kadm.OpRead), config, func() bool { return issued.Load() >= 5 })
}
