package kclient_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	password = "right-s3cret"
	// awkwardPassword is that of the user "awkward", who may read too.
	awkwardPassword = `s3cret"\ ;=#'é`
	// unprepared is the same user's for SCRAM. SASLprep would change it.
	unprepared      = "s3cret²ª\u00a0\u00adx"
	sessionLifetime = 1500 * time.Millisecond
)

// secured is a cluster with a listener for each kind of security.
type secured struct {
	pki *testsecure.PKI
	// addrs is by the listener's name:
	//
	//	plaintext, tls, mtls
	//	scram     SCRAM-SHA-512 alone, without TLS
	//	sasl      every mechanism, over TLS
	//	expiring  PLAIN and OAUTHBEARER without TLS, with short sessions; only on Apache Kafka
	//	astray    plaintext, but advertises a closed port; only on Apache Kafka
	addrs map[string]string
	// On Apache Kafka, admin may do anything, and the users nothing unless they are allowed.
	admin *testbroker.Broker
	topic string
}

// TestSecurity shares one cluster, since starting Apache Kafka is costly.
func TestSecurity(t *testing.T) {
	t.Parallel()
	start := fakeSecured
	if testbroker.IsReal() {
		start = realSecured
	}
	s := start(t)
	for name, test := range map[string]func(*testing.T){
		"files work unchanged":           s.filesWorkUnchanged,
		"each failure has its own error": s.failuresNameTheFix,
		"stores by keytool":              s.storesByKeytool,
		"ACLs":                           s.acls,
		"sessions that expire":           s.sessionsExpire,
		"tokens that rotate":             s.tokensRotate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func fakeSecured(t *testing.T) secured {
	t.Helper()
	pki := testsecure.NewPKI(t)
	start := func(opts ...kfake.Opt) string { return testbroker.Fake(t, opts...).Addrs()[0] }
	encrypt, scram := kfake.TLS(pki.Serve(tls.NoClientCert)), kfake.Superuser("SCRAM-SHA-512", "alice", password)
	return secured{pki: pki, addrs: map[string]string{
		"plaintext": start(),
		"tls":       start(encrypt),
		"mtls":      start(kfake.TLS(pki.Serve(tls.RequireAndVerifyClientCert))),
		"scram":     start(kfake.EnableSASL(), scram),
		"sasl": start(encrypt, kfake.EnableSASL(), scram, kfake.Superuser("SCRAM-SHA-256", "alice", password),
			kfake.Superuser("PLAIN", "alice", password), kfake.Superuser("PLAIN", "awkward", awkwardPassword),
			kfake.Superuser("SCRAM-SHA-256", "awkward", unprepared)),
	}}
}

func realSecured(t *testing.T) secured {
	t.Helper()
	s := secured{pki: testsecure.NewPKI(t), addrs: map[string]string{}}
	names := []string{"tls", "mtls", "scram", "sasl", "expiring", "astray", "closed"}
	addrs, err := realkafka.FreeAddrs(len(names))
	require.NoError(t, err)
	for i, name := range names {
		s.addrs[name] = addrs[i]
	}
	const (
		module = "org.apache.kafka.common.security."
		scram  = module + "scram.ScramLoginModule required;"
		oauth  = module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`
		plain  = module + `plain.PlainLoginModule required user_alice="` + password + `" user_awkward="s3cret\\"\\\\ ;=#'\u00e9";`
	)
	s.admin = testbroker.Own(t, realkafka.Config{
		Properties: map[string]string{
			"num.network.threads":   "1",
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS",
			"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,ASTRAY:PLAINTEXT,TLS:SSL,MTLS:SSL," +
				"SCRAM:SASL_PLAINTEXT,EXPIRING:SASL_PLAINTEXT,SASL:SASL_SSL",

			"ssl.keystore.type":                  "PEM",
			"ssl.keystore.key":                   s.pki.Inline(t, "server.key"),
			"ssl.keystore.certificate.chain":     s.pki.Inline(t, "server.pem"),
			"ssl.truststore.type":                "PEM",
			"ssl.truststore.certificates":        s.pki.Inline(t, "ca.pem"),
			"listener.name.mtls.ssl.client.auth": "required",

			"listener.name.scram.sasl.enabled.mechanisms":        "SCRAM-SHA-512",
			"listener.name.scram.scram-sha-512.sasl.jaas.config": scram,

			"listener.name.sasl.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":         plain,
			"listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
			"listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
			"listener.name.sasl.oauthbearer.sasl.jaas.config":   oauth,

			"listener.name.expiring.sasl.enabled.mechanisms":               "PLAIN,OAUTHBEARER",
			"listener.name.expiring.plain.sasl.jaas.config":                plain,
			"listener.name.expiring.plain.connections.max.reauth.ms":       fmt.Sprint(sessionLifetime.Milliseconds()),
			"listener.name.expiring.oauthbearer.sasl.jaas.config":          oauth,
			"listener.name.expiring.oauthbearer.connections.max.reauth.ms": "60000", // so the token's expiry ends the session
		},
		Configure: func(_ int, addr string, properties map[string]string) {
			s.addrs["plaintext"] = addr
			for _, name := range names[:len(names)-1] {
				listener := "," + strings.ToUpper(name) + "://"
				properties["listeners"] += listener + s.addrs[name]
				properties["advertised.listeners"] += listener + s.addrs[strings.Replace(name, "astray", "closed", 1)]
			}
		},
	}).Broker

	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		results, err := s.admin.Admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
			{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: password},
			{User: "awkward", Mechanism: mechanism, Iterations: 4096, Password: unprepared},
		})
		require.NoError(t, err)
		require.NoError(t, results.Error())
	}
	s.allow(t, kadm.NewACLs().Groups("readers").Operations(kadm.OpRead))
	s.topic = s.topicFor(t, kadm.OpDescribe, kadm.OpRead)
	s.admin.Fill(s.topic, 0, 10, 5)
	return s
}

// topicFor makes a topic on which the users have only these rights. The broker
// applies changes in order, so it knows of them once it knows of the topic.
func (s secured) topicFor(t *testing.T, rights ...kadm.ACLOperation) string {
	t.Helper()
	topic := testbroker.Name()
	if len(rights) > 0 {
		s.allow(t, kadm.NewACLs().Topics(topic).Operations(rights...))
	}
	s.admin.CreateTopic(topic, 1)
	return topic
}

func (s secured) allow(t *testing.T, acls *kadm.ACLBuilder) {
	t.Helper()
	results, err := s.admin.Admin().CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:alice", "User:awkward", "User:CN=alice"))
	require.NoError(t, err)
	for _, result := range results {
		require.NoError(t, result.Err)
	}
}

func (s secured) needReal(t *testing.T) {
	t.Helper()
	if s.admin == nil {
		t.Skip("needs Apache Kafka: run make interop")
	}
}

// config reads a properties file in which DIR is the folder of the stores.
func (s secured) config(t *testing.T, listener, text string) cluster.Config {
	t.Helper()
	list, err := properties.Parse(strings.NewReader("bootstrap.servers=" + s.addrs[listener] + "\n" + strings.ReplaceAll(text, "DIR/", s.pki.Dir+"/")))
	require.NoError(t, err)
	config, err := list.Config()
	require.NoError(t, err)
	return config
}

// use reads the whole topic, or on kfake, where listeners share none, makes one request.
func (s secured) use(t *testing.T, config cluster.Config) error {
	t.Helper()
	// Far below the retry timeout: no failure may wait for that.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if s.admin == nil {
		_, err := open(t, config).Metadata(ctx, nil)
		return err
	}
	count, err := countRows(ctx, config, s.topic)
	if err == nil {
		require.EqualValues(t, 10, count)
	}
	return err
}

func countRows(ctx context.Context, config cluster.Config, topic string) (count int64, err error) {
	source, err := batch.Open(config)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	rows, err := source.Read(ctx, batch.Query{Topics: offsetrange.Topics(topic)})
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		count += rows.Record().NumRows()
	}
	return count, rows.Err()
}

// byName calls the first broker by a name that its certificate lacks.
func byName(config cluster.Config) cluster.Config {
	addr := config.Brokers[0]
	config.Brokers = []string{"broker.test:9093"}
	config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return config
}
