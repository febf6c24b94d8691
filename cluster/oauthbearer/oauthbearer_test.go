package oauthbearer_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/oauthbearer"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTokenIsSharedRenewedEarlyAndKeptThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issued int
		var outage error
		mechanism, err := oauthbearer.New(oauthbearer.Config{Token: func(context.Context) (string, time.Time, error) {
			issued++
			return fmt.Sprint("token", issued), time.Now().Add(100 * time.Minute), outage
		}})
		require.NoError(t, err)
		after := func(pause time.Duration) string {
			time.Sleep(pause)
			_, message, err := mechanism.Start(t.Context())
			return fmt.Sprint(string(message), err)
		}

		var connecting sync.WaitGroup
		for range 5 {
			connecting.Go(func() { assert.Contains(t, after(0), "token1") })
		}
		connecting.Wait()
		assert.Contains(t, after(79*time.Minute), "token1")
		assert.Contains(t, after(2*time.Minute), "token2")
		outage = errors.New("outage")
		assert.Contains(t, after(99*time.Minute), "token2")
		assert.Equal(t, "outage", after(2*time.Minute))
	})
}

func TestStreamOutlastsRefusalsAndOutages(t *testing.T) {
	t.Parallel()
	broker := testbroker.Fake(t)
	gate := testsecure.NewGate(t, broker.Addrs()[0], func(token string, extensions []string) (time.Duration, error) {
		assert.Equal(t, []string{"pool=p1"}, extensions)
		if token == "revoked" {
			return 0, errors.New("revoked")
		}
		return 150 * time.Millisecond, nil
	})
	var asked atomic.Int32
	mechanism, err := oauthbearer.New(oauthbearer.Config{Extensions: map[string]string{"pool": "p1"}, Token: func(context.Context) (string, time.Time, error) {
		switch asked.Add(1) {
		case 6:
			return "revoked", time.Now().Add(time.Hour), nil
		case 8, 9, 10:
			return "", time.Time{}, errors.New("outage")
		}
		return "good", time.Time{}, nil
	}})
	require.NoError(t, err)

	testsecure.Follow(t, broker.Broker, broker.Topic(1), gate.Route(cluster.Config{SASL: mechanism}), func() bool { return asked.Load() > 12 })
}

func TestLastingRefusalEndsInAnError(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	gate := testsecure.NewGate(t, testbroker.Fake(t).Addrs()[0], func(string, []string) (time.Duration, error) {
		if revoked.Load() {
			return 0, errors.New("revoked")
		}
		return 200 * time.Millisecond, nil
	})
	mechanism, err := oauthbearer.New(oauthbearer.Config{Token: func(context.Context) (string, time.Time, error) { return "a", time.Time{}, nil }})
	require.NoError(t, err)
	client, err := kclient.Open(gate.Route(cluster.Config{SASL: mechanism, RetryTimeout: time.Hour}))
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Metadata(t.Context(), nil)
	require.NoError(t, err)

	revoked.Store(true)
	require.Eventually(t, func() bool {
		_, err = client.Refresh(t.Context(), nil)
		return err != nil && !cluster.Retriable(err)
	}, time.Minute, 50*time.Millisecond)
	assert.ErrorIs(t, err, cluster.ErrAccessDenied)
	assert.ErrorContains(t, err, "revoked")
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	pki := testsecure.NewPKI(t)
	provider := testsecure.NewProvider(t, pki, 600)
	right := oauthbearer.ClientCredentials{
		TokenURL: provider.URL + "?key=s3cret", ClientID: "alice", ClientSecret: testsecure.ClientSecret, Audience: "kafka", TLS: &tls.Config{RootCAs: pki.Roots},
	}
	token, expiry, err := right.Token(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, token)
	assert.WithinDuration(t, time.Now().Add(10*time.Minute), expiry, time.Minute)
	assert.Equal(t, "kafka", provider.Form.Load().Get("audience"))
	assert.NotContains(t, fmt.Sprintf("%v %#[1]v", right), "s3cret")

	gate := testsecure.NewGate(t, testbroker.Fake(t).Addrs()[0], func(string, []string) (time.Duration, error) { return time.Hour, nil })
	wrong, untrusting := right, right
	wrong.ClientSecret, untrusting.TLS = "wrong-s3cret", nil
	for want, credentials := range map[string]oauthbearer.ClientCredentials{"invalid_client": wrong, "certificate": untrusting} {
		mechanism, err := oauthbearer.New(oauthbearer.Config{Token: credentials.Token})
		require.NoError(t, err)
		client, err := kclient.Open(gate.Route(cluster.Config{SASL: mechanism}))
		require.NoError(t, err)
		_, err = client.Metadata(t.Context(), nil)
		client.Close()
		require.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, cluster.ErrAccessDenied)
		assert.NotContains(t, err.Error(), "s3cret")
	}

	provider.Down.Store(true)
	_, _, err = right.Token(t.Context())
	assert.ErrorContains(t, err, "503")
	assert.NotErrorIs(t, err, cluster.ErrAccessDenied)
}

func TestWhatWouldBreakTheMessageIsRefused(t *testing.T) {
	token := func(context.Context) (string, time.Time, error) { return "a\x01b", time.Time{}, nil }
	for _, config := range []oauthbearer.Config{
		{}, {Token: token, Extensions: map[string]string{"auth": "a"}}, {Token: token, Extensions: map[string]string{"a": "b\x01"}},
	} {
		_, err := oauthbearer.New(config)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	}
	mechanism, err := oauthbearer.New(oauthbearer.Config{Token: token})
	require.NoError(t, err)
	_, _, err = mechanism.Start(t.Context())
	assert.ErrorContains(t, err, "not printable")
}
