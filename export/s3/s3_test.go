package s3_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/export/s3"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/internal/testkit/tests3"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) {
	tests3.Isolate()
	m.Run()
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
	tests3.Serve(t)
	t.Run("keeps the contract", func(t *testing.T) {
		testexport.CheckStore(t, tests3.Open(t, "s3://lake/contract/"))
		assert.Empty(t, testexport.Names(t, tests3.Open(t, "s3://lake/contr"), ""), "a prefix is a whole folder")
	})
	t.Run("takes two runs at once", func(t *testing.T) {
		run, store := window(t, 500, 500), tests3.Open(t, "s3://lake/größe 100% a+b/day=2026-12-24")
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
	t.Run("keeps up through faults", func(t *testing.T) {
		testexport.CheckUpkeep(t, 11, func(name string) export.Store { return tests3.Open(t, "s3://lake/upkeep/"+name) })
	})
	t.Run("names a missing bucket", func(t *testing.T) {
		_, err := window(t, 1)(tests3.Open(t, "s3://leak/orders"), 0)
		require.Regexp(t, `^listing the destination: NoSuchBucket.*, at s3://leak/orders/$`, err.Error())
	})
}

func TestServerThatIgnoresCreateOnlyIsRefused(t *testing.T) {
	tests3.ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		r.Header.Del("If-None-Match")
		fake.ServeHTTP(w, r)
	})
	store := tests3.Open(t, "s3://lake/orders")
	_, err := window(t, 10)(store, 0)
	require.ErrorIs(t, err, export.ErrUnsafeStore)
	assert.Equal(t, []string{"_karrow/probe"}, testexport.Names(t, store, ""))
}

// The SDK repeats a write whose answer was lost, and is then refused for its own object.
func TestWritesThatWorkButSeemToFail(t *testing.T) {
	var seen sync.Map
	var lost atomic.Int64
	tests3.ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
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
	tests3.ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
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

func TestBucketIsFollowedToItsRegion(t *testing.T) {
	var redirects atomic.Int64
	tests3.ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-west-2/") {
			fake.ServeHTTP(w, r)
			return
		}
		redirects.Add(1)
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
		w.WriteHeader(http.StatusMovedPermanently)
		_, _ = w.Write([]byte("<Error><Code>PermanentRedirect</Code></Error>"))
	})
	summary, err := window(t, 10)(tests3.Open(t, "s3://lake/orders"), 0)
	require.NoError(t, err)
	assert.Equal(t, []int64{10, 1}, []int64{summary.Rows, redirects.Load()})
}

func TestThrottlingIsRiddenOutForAsLongAsBrokersAreWaitedFor(t *testing.T) {
	var refusals atomic.Int64
	tests3.ServeFake(t, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if refusals.Add(-1) < 0 {
			fake.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = w.Write([]byte("<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"))
	})
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	store := tests3.Open(t, "s3://lake/orders")
	refusals.Store(2)
	require.NoError(t, testexport.Put(t, store, "name", "ours"))
	assert.Equal(t, "ours", testexport.Text(t, store, "name"))

	broker := testbroker.New(t)
	settings := broker.Config()
	settings.RetryTimeout = time.Second
	source, err := batch.Open(settings)
	require.NoError(t, err)
	defer source.Close()
	refusals.Store(1000)
	_, err = export.Run(t.Context(), source, batch.Query{Topics: offsetrange.Topics(broker.Topic(1))}, store, export.Options{})
	require.EqualError(t, err, "listing the destination: SlowDown: Please reduce your request rate (HTTP 503), at s3://lake/orders/")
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
