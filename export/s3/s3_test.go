package s3_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/export/s3"
	"github.com/karrow-go/karrow/internal/testkit/seaweed"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

// TestMain keeps the SDK from the user's account, and from any host but the test's.
func TestMain(m *testing.M) {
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
	m.Run()
}

// serveFake starts gofakes3 with the bucket lake, behind a handler of the test's.
func serveFake(t *testing.T, front func(http.ResponseWriter, *http.Request, http.Handler)) {
	t.Helper()
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("lake"))
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, fake) }))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

// serve starts SeaweedFS if the tests are on real servers, and otherwise gofakes3.
func serve(t *testing.T) {
	t.Helper()
	if !testbroker.IsReal() {
		serveFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) { fake.ServeHTTP(w, r) })
		return
	}
	t.Setenv("AWS_ENDPOINT_URL", seaweed.Start(t))
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"), config.WithRetryMaxAttempts(1))
	require.NoError(t, err)
	client, store := sdk.NewFromConfig(settings), open(t, "s3://lake")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := client.CreateBucket(t.Context(), &sdk.CreateBucketInput{Bucket: aws.String("lake")})
		require.NoError(c, err)
	}, 2*time.Minute, 50*time.Millisecond)
	require.Eventually(t, func() bool { return testexport.Put(t, store, "ready", "yes") == nil }, 2*time.Minute, 50*time.Millisecond)
}

func open(t *testing.T, location string) *s3.Store {
	t.Helper()
	store, err := s3.Open(t.Context(), location)
	require.NoError(t, err)
	return store
}

// window fills a topic, and returns a function that exports it.
func window(t *testing.T, counts ...int) func(export.Store, int64) (export.Summary, error) {
	t.Helper()
	broker := testbroker.New(t)
	topic := broker.Topic(int32(len(counts)))
	for partition, count := range counts {
		broker.Fill(topic, int32(partition), count, 500)
	}
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return func(store export.Store, fileSize int64) (export.Summary, error) {
		query := batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest()}
		return export.Run(t.Context(), source, query, store, export.Options{FileSize: fileSize, PartitionBy: export.ByDate})
	}
}

func TestServer(t *testing.T) {
	serve(t)
	t.Run("keeps the contract", func(t *testing.T) {
		testexport.CheckStore(t, open(t, "s3://lake/contract/"))
		assert.Empty(t, testexport.Names(t, open(t, "s3://lake/contr"), ""), "a prefix is a whole folder")
	})
	t.Run("takes two runs at once", func(t *testing.T) {
		run, store := window(t, 500, 500), open(t, "s3://lake/größe 100% a+b/day=2026-12-24")
		var running sync.WaitGroup
		for _, size := range []int64{6 << 10, 8 << 10} {
			running.Go(func() {
				_, err := run(store, size)
				assert.NoError(t, err)
			})
		}
		running.Wait()
		assert.Equal(t, testexport.FirstOffsets(500, 500), testexport.Places(testexport.Rows(t, store)))
		assert.Greater(t, len(testexport.Files(t, store)), 1)
		assert.Empty(t, testexport.Names(t, store, "_karrow/staging/"))
		again, err := run(store, 0)
		require.NoError(t, err)
		assert.True(t, again.AlreadyComplete)
	})
	t.Run("names a missing bucket", func(t *testing.T) {
		_, err := window(t, 1)(open(t, "s3://leak/orders"), 0)
		require.ErrorContains(t, err, "NoSuchBucket")
	})
}

func TestServerThatIgnoresCreateOnlyIsRefused(t *testing.T) {
	serveFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		r.Header.Del("If-None-Match")
		fake.ServeHTTP(w, r)
	})
	store := open(t, "s3://lake/orders")
	_, err := window(t, 10)(store, 0)
	require.ErrorIs(t, err, export.ErrUnsafeStore)
	assert.Equal(t, []string{"_karrow/probe"}, testexport.Names(t, store, ""))
}

// The SDK repeats a write whose answer was lost, and is then refused for its own object.
func TestWritesThatWorkButSeemToFail(t *testing.T) {
	var seen sync.Map
	var lost atomic.Int64
	serveFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if _, again := seen.LoadOrStore(r.Method+r.URL.Path, true); r.Method == http.MethodGet || again {
			fake.ServeHTTP(w, r)
			return
		}
		fake.ServeHTTP(httptest.NewRecorder(), r)
		lost.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	})
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"))
	require.NoError(t, err)
	store, err := s3.New(sdk.NewFromConfig(settings, func(o *sdk.Options) {
		o.Retryer, o.DisableLogOutputChecksumValidationSkipped = retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond), true
	}), "s3://lake/orders")
	require.NoError(t, err)

	summary, err := window(t, 100)(store, 0)

	require.NoError(t, err)
	assert.EqualValues(t, 100, summary.Rows)
	assert.Equal(t, testexport.FirstOffsets(100), testexport.Places(testexport.Rows(t, store)))
	assert.Greater(t, lost.Load(), int64(5))
}

func TestWriteThatMeetsAnotherBacksOff(t *testing.T) {
	var puts, pauses atomic.Int64
	serveFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if r.Method != http.MethodPut || puts.Add(1) > 2 {
			fake.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusConflict)
		_, _ = w.Write([]byte("<Error><Code>ConditionalRequestConflict</Code></Error>"))
	})
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRegion("us-east-1"))
	require.NoError(t, err)
	store, err := s3.New(sdk.NewFromConfig(settings, func(o *sdk.Options) {
		o.DisableLogOutputChecksumValidationSkipped = true
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Duration(pauses.Add(1)), nil })
		})
	}), "s3://lake/orders")
	require.NoError(t, err)

	require.NoError(t, testexport.Put(t, store, "name", "ours"))

	assert.Equal(t, "ours", testexport.Text(t, store, "name"))
	assert.EqualValues(t, 2, pauses.Load())
}

func TestBadLocations(t *testing.T) {
	for _, location := range []string{"lake/orders", "s3://", "s3:///orders", "s3://lake//orders", "s3://lake/../orders", "s3://lake/."} {
		_, err := s3.Open(t.Context(), location)
		require.ErrorIs(t, err, offsetrange.ErrInvalid, location)
	}
}

func ExampleOpen() {
	ctx := context.Background()
	if _, err := s3.Open(ctx, "s3://lake/orders/day=2026-12-24"); err == nil {
		fmt.Println("ready for export.Run")
	}
	// Output: ready for export.Run
}
