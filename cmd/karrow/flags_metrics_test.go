package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestMetricsAreServedWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.Fill(topic, 0, 7, 7)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	told, stderr := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer stderr.Close()
		args := []string{"read", "-b", broker.Addrs()[0], "-t", topic, "--follow", "--metrics", "127.0.0.1:0"}
		exited <- program.Run(ctx, args, &cli.Process{Stdout: io.Discard, Stderr: stderr, SetMemoryLimit: func(int64) int64 { return 0 }})
	}()
	line, err := bufio.NewReader(told).ReadString('\n')
	require.NoError(t, err)
	told.Close()
	url, found := strings.CutPrefix(strings.TrimSpace(line), "karrow: metrics are at ")
	require.True(t, found, line)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	scrape := func() (string, error) {
		response, err := client.Get(url)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		page, err := scrape()
		require.NoError(c, err)
		assert.Contains(c, page, `karrow_topic_records_total{client_id="karrow",topic="`+topic+`"} 7`)
		assert.Contains(c, page, `karrow_lag_offsets{client_id="karrow",partition="0",topic="`+topic+`"} 0`)
		assert.Contains(c, page, "go_goroutines")
		problems, err := promlint.New(strings.NewReader(page)).Lint()
		require.NoError(c, err)
		assert.Empty(c, problems)
	}, time.Minute, 10*time.Millisecond)

	interrupt()
	assert.Equal(t, exitDone, <-exited)
}

func TestUnusableMetricsAddressIsAUsageError(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	broker := testbroker.New(t)
	for _, addr := range []string{taken.Addr().String(), "9464", "http://127.0.0.1:9464", "127.0.0.1:99999"} {
		karrow(t, "read", "-b", broker.Addrs()[0], "-t", "orders", "--metrics", addr).fails(t, exitUsage, "--metrics needs a free HOST:PORT")
	}
}
