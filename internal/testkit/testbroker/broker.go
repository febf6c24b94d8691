// Package testbroker gives tests a Kafka cluster and ways to fill it.
//
// A test that starts with New runs on an in-process kfake cluster by default,
// and on Apache Kafka when KARROW_TEST_BROKERS names one. Tests share that
// cluster, so they must look only at their own topics. Helpers end the test on
// failure, and return once their effect is visible to any client.
package testbroker

import (
	"context"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/fakefetch"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/tcpproxy"
)

// realOnlyEnv, when set, skips the tests that would use kfake anyway.
const realOnlyEnv = "KARROW_TEST_REAL_ONLY"

// patience bounds every wait for the cluster.
const patience = time.Minute

// Broker is a cluster as one test sees it.
type Broker struct {
	t      testing.TB
	addrs  []string
	shared bool // other tests use the cluster too
	opts   []kgo.Opt
	dial   func(ctx context.Context, network, address string) (net.Conn, error) // nil for TCP
	client *kgo.Client
	// aborted says that a transaction has been aborted.
	aborted atomic.Bool
	// compact runs kfake's cleaner. Kafka's runs by itself.
	compact func()
}

// FakeBroker is a kfake cluster with its control hooks.
type FakeBroker struct {
	*Broker
	Cluster *kfake.Cluster
}

// OwnBroker is a real cluster that belongs to one test, which may stop its nodes.
type OwnBroker struct {
	*Broker
	Cluster *realkafka.Cluster
}

// IsReal reports whether New gives Apache Kafka.
func IsReal() bool { return os.Getenv(realkafka.BrokersEnv) != "" }

// New returns the real cluster if there is one, and otherwise a new kfake
// cluster of three brokers.
func New(t testing.TB) *Broker {
	t.Helper()
	if IsReal() {
		return Real(t)
	}
	return Fake(t, kfake.NumBrokers(3)).Broker
}

// InFakeTime runs a test in a [synctest] bubble, with kfake on a network in memory,
// so that its sleeps are exact and take no time. On Apache Kafka they are real.
func InFakeTime(t *testing.T, test func(*testing.T, *Broker)) {
	t.Helper()
	if IsReal() {
		test(t, Real(t))
		return
	}
	synctest.Test(t, func(t *testing.T) {
		network := new(kfake.VirtualNetwork)
		fake, err := kfake.NewCluster(kfake.Ports(9092, 9093, 9094), kfake.ListenFn(network.Listen))
		require.NoError(t, err)
		t.Cleanup(fake.Close)
		b := &Broker{t: t, addrs: fake.ListenAddrs(), dial: network.DialContext, compact: fake.Compact}
		b.Authenticate(kgo.Dialer(b.dial))
		test(t, b)
	})
}

// Real returns the shared real cluster, or skips the test.
func Real(t testing.TB) *Broker {
	t.Helper()
	needReal(t)
	return connect(t, strings.Split(os.Getenv(realkafka.BrokersEnv), ","), true)
}

// Own starts a real cluster for this test alone, which takes seconds. Like
// Real, it skips the test unless the tests are running against Apache Kafka.
func Own(t testing.TB, cfg realkafka.Config) *OwnBroker {
	t.Helper()
	needReal(t)
	cfg.QuickJIT = true
	kafka, err := realkafka.Start(t.Context(), cfg)
	require.NoError(t, err)
	b := connect(t, kafka.Addrs(), false)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	return &OwnBroker{b, kafka}
}

// NeedKafka4 skips a test of KIP-848 when the tests run against an older Apache Kafka.
func NeedKafka4(t testing.TB) {
	t.Helper()
	if IsReal() && realkafka.Version() < "4" {
		t.Skip("needs Kafka 4")
	}
}

func needReal(t testing.TB) {
	t.Helper()
	if !IsReal() {
		t.Skip("needs Apache Kafka: run make interop")
	}
}

// Fake starts a kfake cluster, of one broker unless opts say otherwise. Under
// make interop, where it would only repeat itself, the test is skipped.
func Fake(t testing.TB, opts ...kfake.Opt) *FakeBroker {
	t.Helper()
	if os.Getenv(realOnlyEnv) != "" {
		t.Skip("runs only on kfake")
	}
	fake, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, opts...)...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	b := connect(t, fake.ListenAddrs(), false)
	b.compact = fake.Compact
	fake.ControlKey(fakefetch.Key, fakefetch.KeepAborted(&b.aborted))
	return &FakeBroker{b, fake}
}

func connect(t testing.TB, addrs []string, shared bool) *Broker {
	t.Helper()
	b := &Broker{t: t, addrs: addrs, shared: shared}
	b.client = b.NewClient()
	return b
}

// Authenticate gives the helpers the TLS or SASL options that the cluster demands.
func (b *Broker) Authenticate(opts ...kgo.Opt) {
	b.t.Helper()
	b.opts = opts
	b.client = b.NewClient()
}

// NewClient returns a franz-go client that is closed with the test.
func (b *Broker) NewClient(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	all := append([]kgo.Opt{
		kgo.SeedBrokers(b.addrs...),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.DisableClientMetrics(),
	}, b.opts...)
	client, err := kgo.NewClient(append(all, opts...)...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// Addrs returns the brokers' addresses.
func (b *Broker) Addrs() []string { return b.addrs }

// Config returns the settings with which karrow reaches the cluster.
func (b *Broker) Config() cluster.Config { return cluster.Config{Brokers: b.addrs, Dial: b.dial} }

// Admin returns an admin client, for what the helpers do not cover.
func (b *Broker) Admin() *kadm.Client { return kadm.NewClient(b.client) }

// Proxy returns a proxy that is closed with the test, and settings that reach
// every broker through it.
func (b *Broker) Proxy() (*tcpproxy.Proxy, cluster.Config) {
	proxy := tcpproxy.New()
	b.t.Cleanup(proxy.Close)
	return proxy, cluster.Config{Brokers: b.addrs, Dial: proxy.Dial}
}

// await repeats attempt until it succeeds. It also works during clean-up,
// when the test's own context has ended.
func (b *Broker) await(what string, attempt func(context.Context) error) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := attempt(ctx)
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			require.NoError(b.t, err, what)
		case <-time.After(pause):
		}
	}
}
