package cluster_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/realkafka"
	"github.com/karrow-go/karrow/internal/tcpproxy"
	"github.com/karrow-go/karrow/internal/testbroker"
)

const password, wrongPassword = "right-s3cret", "wrong-s3cret"

func scramAs(t *testing.T, password string) sasl.Mechanism {
	t.Helper()
	mechanism, err := scram.Mechanism(scram.SHA512, "alice", password)
	require.NoError(t, err)
	return mechanism
}

// selfSigned returns a certificate for 127.0.0.1, and client settings that trust it.
func selfSigned(t *testing.T) (tls.Certificate, *tls.Config) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "broker"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, &tls.Config{RootCAs: roots}
}

// listeners is a cluster's addresses, by what they demand of a client.
type listeners struct {
	plaintext, tls, sasl, both []string
	trust                      *tls.Config
}

func fakeListeners(t *testing.T) listeners {
	t.Helper()
	certificate, trust := selfSigned(t)
	encrypt := kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}})
	user := kfake.Superuser("SCRAM-SHA-512", "alice", password)
	return listeners{
		plaintext: testbroker.Fake(t).Addrs(),
		tls:       testbroker.Fake(t, encrypt).Addrs(),
		sasl:      testbroker.Fake(t, kfake.EnableSASL(), user).Addrs(),
		both:      testbroker.Fake(t, encrypt, kfake.EnableSASL(), user).Addrs(),
		trust:     trust,
	}
}

func realListeners(t *testing.T) listeners {
	t.Helper()
	certificate, trust := selfSigned(t)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	oneLinePEM := func(kind string, der []byte) string {
		return fmt.Sprintf("-----BEGIN %s----- %s -----END %[1]s-----", kind, base64.StdEncoding.EncodeToString(der))
	}
	addrs, err := realkafka.FreeAddrs(3)
	require.NoError(t, err)
	const login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"

	b := testbroker.Own(t, realkafka.Config{
		Properties: map[string]string{
			"ssl.keystore.type":              "PEM",
			"ssl.keystore.key":               oneLinePEM("PRIVATE KEY", key),
			"ssl.keystore.certificate.chain": oneLinePEM("CERTIFICATE", certificate.Certificate[0]),
			"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,TLS:SSL,SASL:SASL_PLAINTEXT,BOTH:SASL_SSL",
			"sasl.enabled.mechanisms":        "SCRAM-SHA-512",

			"listener.name.sasl.scram-sha-512.sasl.jaas.config": login,
			"listener.name.both.scram-sha-512.sasl.jaas.config": login,
		},
		Configure: func(_ int, _ string, properties map[string]string) {
			more := fmt.Sprintf(",TLS://%s,SASL://%s,BOTH://%s", addrs[0], addrs[1], addrs[2])
			properties["listeners"] += more
			properties["advertised.listeners"] += more
		},
	})
	results, err := b.Admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
		{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password},
	})
	require.NoError(t, err)
	require.NoError(t, results.Error())
	client := open(t, cluster.Config{Brokers: addrs[1:2], SASL: scramAs(t, password)})
	require.Eventually(t, func() bool { return ping(t, client) == nil }, patience, 50*time.Millisecond, "the broker learns of the user")

	return listeners{b.Addrs(), addrs[0:1], addrs[1:2], addrs[2:3], trust}
}

func TestEachWayOfFailingToConnectHasItsOwnError(t *testing.T) {
	t.Parallel()
	start := fakeListeners
	if testbroker.IsReal() {
		start = realListeners
	}
	on := start(t)
	closed, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)

	right, wrong := scramAs(t, password), scramAs(t, wrongPassword)
	unoffered := plain.Mechanism{Username: "alice", Password: password}

	type attempt struct {
		config cluster.Config
		reason cluster.Reason
		kind   error
	}
	// Where Apache Kafka refuses a client with an error code, kfake hangs up.
	refused := func(config cluster.Config, reason cluster.Reason) attempt {
		if testbroker.IsReal() {
			return attempt{config, reason, cluster.ErrAccessDenied}
		}
		return attempt{config, cluster.SignInCut, cluster.ErrUnreachable}
	}
	attempts := map[string]attempt{
		"TLS works":              {config: cluster.Config{Brokers: on.tls, TLS: on.trust}},
		"SCRAM works":            {config: cluster.Config{Brokers: on.sasl, SASL: right}},
		"SCRAM over TLS works":   {config: cluster.Config{Brokers: on.both, TLS: on.trust, SASL: right}},
		"one live address works": {config: cluster.Config{Brokers: append(closed, on.plaintext...)}},

		"closed port":           {cluster.Config{Brokers: closed}, cluster.DialFailed, cluster.ErrUnreachable},
		"plaintext to TLS":      {cluster.Config{Brokers: on.tls}, cluster.HandshakeCut, cluster.ErrUnreachable},
		"untrusted certificate": {cluster.Config{Brokers: on.tls, TLS: &tls.Config{}}, cluster.UnknownAuthority, cluster.ErrAccessDenied},
		"no credentials":        {cluster.Config{Brokers: on.sasl}, cluster.SignInExpected, cluster.ErrUnreachable},

		"wrong password":          refused(cluster.Config{Brokers: on.sasl, SASL: wrong}, cluster.AuthenticationFailed),
		"wrong password over TLS": refused(cluster.Config{Brokers: on.both, TLS: on.trust, SASL: wrong}, cluster.AuthenticationFailed),
		"wrong mechanism":         refused(cluster.Config{Brokers: on.sasl, SASL: unoffered}, cluster.MechanismRefused),
		"SASL to plaintext":       refused(cluster.Config{Brokers: on.plaintext, SASL: unoffered}, cluster.MechanismRefused),
	}
	if testbroker.IsReal() { // kfake takes a TLS greeting for the start of a huge request, and waits
		attempts["TLS to plaintext"] = attempt{cluster.Config{Brokers: on.plaintext, TLS: on.trust}, cluster.NotTLS, cluster.ErrUnreachable}
	}

	for name, tc := range attempts {
		t.Run(name, func(t *testing.T) {
			// Far below the retry timeout: none of these may wait for it.
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			_, err := open(t, tc.config).Metadata(ctx, nil)

			require.ErrorIs(t, err, tc.kind)
			if err == nil {
				return
			}
			var failure *cluster.ConnectError
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, tc.reason, failure.Reason, err)
			assert.Equal(t, tc.config.Brokers[0], failure.Addr)
			assert.NotRegexp(t, "s3cret|\n", err.Error())
		})
	}
}

func TestListenerThatNeverAnswersIsATimeout(t *testing.T) {
	t.Parallel()
	proxy, config := testbroker.New(t).Proxy()
	config.Brokers, config.DialTimeout = config.Brokers[:1], 200*time.Millisecond
	proxy.SetSilent(true)

	var failure *cluster.ConnectError
	require.ErrorAs(t, ping(t, open(t, config)), &failure)
	assert.Equal(t, cluster.NoAnswer, failure.Reason)
	assert.ErrorIs(t, failure, cluster.ErrUnreachable)
}

func TestSilentAddressDoesNotHideALiveOne(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	proxy, _ := b.Proxy()
	proxy.SetSilent(true)
	silent, err := proxy.Addr(b.Addrs()[0])
	require.NoError(t, err)

	assert.NoError(t, ping(t, open(t, cluster.Config{Brokers: []string{silent, b.Addrs()[0]}, DialTimeout: time.Hour})))
}

func TestCancellationAndCloseEndARequestAndFreeItsSocket(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]error{"cancel": context.Canceled, "close": cluster.ErrClosed} {
		t.Run(name, func(t *testing.T) {
			proxy, config := testbroker.New(t).Proxy()
			config.RequestTimeout = time.Hour
			client := open(t, config)
			require.NoError(t, ping(t, client))
			proxy.SetSilent(true)
			sent := proxy.Stats().Sent

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var asking sync.WaitGroup
			asking.Go(func() {
				_, err := client.Metadata(ctx, nil)
				assert.ErrorIs(t, err, want)
			})
			require.Eventually(t, func() bool { return proxy.Stats().Sent > sent }, patience, tick)
			map[string]func(){"cancel": cancel, "close": client.Close}[name]()
			asking.Wait()

			require.Eventually(t, func() bool { return proxy.Stats().Open == 0 }, patience, tick)
		})
	}
}

func TestBrokerTooOldIsSaidToBeSo(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.MaxVersions(kversion.V1_1_0()))
	err := ping(t, open(t, f.Config()))
	assert.ErrorIs(t, err, cluster.UnsupportedVersion)
	assert.ErrorContains(t, err, "Kafka 2.1")
}

// kafka-go's Transport polls for metadata in the background unless it is kept
// from doing so. This fails if a later version of it no longer can be.
func TestClientSendsOnlyWhatItIsAskedTo(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	var polls atomic.Int32
	f.Cluster.ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
		polls.Add(1)
		return nil, nil, false
	})
	proxy, config := f.Proxy()
	client := open(t, config)
	require.NoError(t, ping(t, client))

	before := proxy.Stats()
	assert.Never(t, func() bool { return proxy.Stats() != before }, time.Second, 20*time.Millisecond)
	assert.Equal(t, 1, before.Opened)
	assert.EqualValues(t, 1, polls.Load())
}

func TestConnectionsAreCountedByWhyTheyClosed(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, idleTimeout time.Duration) (*tcpproxy.Proxy, *cluster.Client) {
		t.Helper()
		proxy, config := testbroker.New(t).Proxy()
		config.IdleTimeout = idleTimeout
		client := open(t, config)
		require.NoError(t, ping(t, client))
		return proxy, client
	}

	t.Run("idle", func(t *testing.T) {
		proxy, client := start(t, 50*time.Millisecond)
		require.Eventually(t, func() bool { return proxy.Stats().Open == 0 }, patience, tick)
		opened := int64(proxy.Stats().Opened)
		assert.Equal(t, cluster.ConnectionStats{Opened: opened, Closed: opened, ClosedIdle: opened}, client.Stats().Connections)
		assert.NoError(t, ping(t, client), "the next request reconnects")
	})
	t.Run("by the broker", func(t *testing.T) {
		proxy, client := start(t, time.Hour)
		proxy.DropAll()
		require.NoError(t, ping(t, client))
		stats := client.Stats().Connections
		assert.EqualValues(t, 1, stats.ClosedByPeer)
		assert.Zero(t, stats.ClosedIdle)
	})
	t.Run("by Close", func(t *testing.T) {
		proxy, client := start(t, time.Hour)
		client.Close()
		client.Close()
		opened := int64(proxy.Stats().Opened)
		assert.Equal(t, cluster.ConnectionStats{Opened: opened, Closed: opened}, client.Stats().Connections)
		assert.ErrorIs(t, ping(t, client), cluster.ErrClosed)
	})
}
