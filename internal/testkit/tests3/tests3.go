// Package tests3 points AWS's SDK at a server of the test's own, on loopback.
package tests3

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/export/s3"
	"github.com/karrow-go/karrow/internal/testkit/seaweed"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// Isolate keeps the SDK from the user's account, and from any host but the test's.
func Isolate() {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
}

// ServeFake starts gofakes3 with the bucket lake, behind a handler of the test's.
func ServeFake(t *testing.T, front func(http.ResponseWriter, *http.Request, http.Handler)) {
	t.Helper()
	Isolate()
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("lake"))
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, fake) }))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

// Serve starts SeaweedFS if the tests are on real servers, and otherwise gofakes3.
func Serve(t *testing.T) {
	t.Helper()
	if !testbroker.IsReal() {
		ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) { fake.ServeHTTP(w, r) })
		return
	}
	Isolate()
	t.Setenv("AWS_ENDPOINT_URL", seaweed.Start(t))
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"), config.WithRetryMaxAttempts(1))
	require.NoError(t, err)
	client, store := sdk.NewFromConfig(settings), Open(t, "s3://lake")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := client.CreateBucket(t.Context(), &sdk.CreateBucketInput{Bucket: aws.String("lake")})
		require.NoError(c, err)
	}, 2*time.Minute, 50*time.Millisecond)
	require.Eventually(t, func() bool {
		return store.Create(t.Context(), "ready", io.NewSectionReader(strings.NewReader("yes"), 0, 3)) == nil
	}, 2*time.Minute, 50*time.Millisecond)
}

// Open opens a store on the server that was started last.
func Open(t *testing.T, location string) *s3.Store {
	t.Helper()
	store, err := s3.Open(t.Context(), location)
	require.NoError(t, err)
	return store
}
