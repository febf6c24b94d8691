package main

import (
	"context"
	"log"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/karrowtest"
)

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (l lines) await(t *testing.T, prefix string) string {
	t.Helper()
	for timeout := time.After(30 * time.Second); ; {
		select {
		case line := <-l:
			if strings.HasPrefix(line, prefix) {
				return line
			}
		case <-timeout:
			require.FailNow(t, "no line starts with "+prefix)
		}
	}
}

func TestNewCopiesTakeOverWithTheirCountsReady(t *testing.T) {
	kafka, member := karrowtest.New(t), group.Config{ID: "counts", HeartbeatInterval: 20 * time.Millisecond}
	member.WarmUps.AcceptableLag = 1
	topic := "orders"
	kafka.CreateTopic(topic, 3)
	for partition := range int32(3) {
		for _, key := range []string{"apple", "pear", "apple"} {
			kafka.Produce(topic, karrowtest.Record{Partition: partition, Key: []byte(key)})
		}
	}
	var copies sync.WaitGroup
	t.Cleanup(copies.Wait)
	start := func() lines {
		told := make(lines, 100)
		copies.Go(func() {
			assert.ErrorIs(t, serve(t.Context(), kafka.Config(), topic, member, log.New(told, "", 0)), context.Canceled)
		})
		return told
	}

	first := start()
	first.await(t, "counted")
	for range 2 {
		assert.Contains(t, start().await(t, "taking"), "with 2 keys ready")
		assert.Contains(t, first.await(t, "dropping"), "with 2 keys")
	}
}
