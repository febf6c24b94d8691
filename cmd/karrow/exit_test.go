package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// fullDisk fails every write, after telling of it.
type fullDisk struct{ onWrite func() }

func (d fullDisk) Write([]byte) (int, error) {
	d.onWrite()
	return 0, errors.New("no space left on device")
}

func TestFullDiskAfterASignalIsTold(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 3, 3)
	for _, flags := range [][]string{nil, {"--follow"}, {"--checkpoint", t.TempDir()}, {"--follow", "-G", testbroker.Name()}} {
		ctx, signal := context.WithCancel(t.Context())
		var stderr bytes.Buffer
		code := program.Run(ctx, topic.args("read", flags...), &cli.Process{Stdout: fullDisk{signal}, Stderr: &stderr, SetMemoryLimit: func(int64) int64 { return 0 }})
		result{code: code, stderr: stderr.String()}.fails(t, exitFailure, "no space left")
	}
}

func TestOnlyABareInterruptionExits130(t *testing.T) {
	ctx, signal := context.WithCancelCause(t.Context())
	signal(errors.New("terminated signal received"))
	for _, c := range []struct {
		err  error
		code int
		told string
	}{
		{fmt.Errorf("reading: %w", context.Canceled), exitInterrupted, "interrupted"},
		{errors.Join(context.Cause(ctx), context.Canceled), exitInterrupted, "interrupted"},
		{fmt.Errorf("committing: %w; %w", context.Canceled, io.ErrShortWrite), exitFailure, "short write"},
		{&offsetrange.DataLossError{}, exitDataLoss, "data loss"},
	} {
		var stderr bytes.Buffer
		code := (&cli.Process{Stderr: &stderr}).Finish(ctx, c.err)
		result{code: code, stderr: stderr.String()}.fails(t, c.code, c.told)
	}
}

func TestCheckpointOfAnotherClusterIsAUsageError(t *testing.T) {
	dir := t.TempDir()
	read := func(clusterID string) result {
		broker := testbroker.Fake(t, kfake.ClusterID(clusterID))
		broker.CreateTopic("orders", 1)
		return topicUnderTest{broker.Broker, t, "orders"}.read("--checkpoint", dir, "--fail-on-data-loss=false")
	}
	read("blue").ok(t)
	refused := read("green")
	refused.fails(t, exitUsage, `"blue"`)
	assert.Contains(t, refused.stderr, `"green"`)
}
