package kclient_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	tick     = 2 * time.Millisecond
)

func open(t *testing.T, config cluster.Config) *kclient.Client {
	t.Helper()
	client, err := kclient.Open(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func partitionsOf(topic string, partitions ...int32) (tps []offsetrange.TopicPartition) {
	for _, partition := range partitions {
		tps = append(tps, offsetrange.TopicPartition{Topic: topic, Partition: partition})
	}
	return tps
}

// ping makes one round trip that names no topic.
func ping(t *testing.T, client *kclient.Client) error {
	_, err := client.Metadata(t.Context(), []string{})
	return err
}
