package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/karrowtest"
)

func TestServiceIsCompleteWhenReadyAndStaysLive(t *testing.T) {
	kafka, topic := karrowtest.New(t), "orders"
	kafka.CreateTopic(topic, 3) // One partition stays empty.
	produce := func(partition int32, key string) {
		kafka.Produce(topic, karrowtest.Record{Partition: partition, Key: []byte(key)})
	}
	produce(0, "apple")
	produce(0, "apple")
	produce(1, "pear")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- serve(ctx, listener, kafka.Config(), topic) }()
	get := func(t require.TestingT, path string, status int) string {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, status, response.StatusCode)
		return string(body)
	}
	eventually := func(check func(*assert.CollectT)) {
		require.EventuallyWithT(t, check, 30*time.Second, 5*time.Millisecond)
	}

	eventually(func(t *assert.CollectT) { get(t, "/ready", http.StatusNoContent) })
	assert.JSONEq(t, `{"apple":2,"pear":1}`, get(t, "/counts", http.StatusOK))

	produce(1, "pear")
	eventually(func(t *assert.CollectT) { assert.JSONEq(t, `{"apple":2,"pear":2}`, get(t, "/counts", http.StatusOK)) })

	stop()
	assert.ErrorIs(t, <-ended, context.Canceled)
}

func TestServiceIsNotReadyWhileCatchingUp(t *testing.T) {
	response := httptest.NewRecorder()
	routes(&tally{}, make(chan struct{})).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/ready", nil))
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
}
