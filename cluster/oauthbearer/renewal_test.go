package oauthbearer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/cluster/oauthbearer"
)

func TestOldTokenServesWhileItsSourceHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiry, hangs := time.Now().Add(100*time.Second), false
		mechanism, err := oauthbearer.New(oauthbearer.Config{Token: func(ctx context.Context) (string, time.Time, error) {
			if hangs {
				<-ctx.Done()
			}
			hangs = true
			return "old", expiry, ctx.Err()
		}})
		require.NoError(t, err)
		for _, left := range []time.Duration{100 * time.Second, 15 * time.Second, 2 * time.Second} {
			time.Sleep(time.Until(expiry) - left)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			_, message, err := mechanism.Start(ctx)
			cancel()
			require.NoError(t, err)
			assert.Contains(t, string(message), "Bearer old")
			assert.GreaterOrEqual(t, time.Until(expiry), left/2)
		}
	})
}
