package interop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// Kafka's own tests have a remote store that is a local folder.
const tieredStorageJar = `<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-storage</artifactId>
	<version>%s</version><classifier>test</classifier>
	<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>`

func TestTieredStorage(t *testing.T) {
	if os.Getenv("KARROW_TEST_TIERED") == "" {
		t.Skip("takes a minute: set KARROW_TEST_TIERED=1")
	}
	classpath, err := realkafka.Classpath(t.Context())
	require.NoError(t, err)
	jars, err := realkafka.MavenJars(t.Context(), "kafka-tiered-"+realkafka.Version(), fmt.Sprintf(tieredStorageJar, realkafka.Version()))
	require.NoError(t, err)
	b := testbroker.Own(t, realkafka.Config{
		JavaOptions: []string{"-cp", classpath + string(filepath.ListSeparator) + filepath.Join(jars, "*")},
		Properties: map[string]string{
			"remote.log.storage.system.enable":          "true",
			"remote.log.storage.manager.class.name":     "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
			"remote.log.storage.manager.impl.prefix":    "rsm.config.",
			"remote.log.metadata.manager.impl.prefix":   "rlmm.config.",
			"remote.log.metadata.manager.listener.name": "PLAINTEXT",
			"remote.log.manager.task.interval.ms":       "500",
			"log.retention.check.interval.ms":           "500",
			"rsm.config.dir":                            t.TempDir(),

			"rlmm.config.remote.log.metadata.topic.replication.factor": "1",
			"rlmm.config.remote.log.metadata.topic.min.isr":            "1",
			"rlmm.config.remote.log.metadata.topic.num.partitions":     "1",
		},
	})
	const partitions, batches, perBatch = 3, 8, 50
	topic := b.Topic(partitions, "remote.storage.enable=true", "local.retention.bytes=1", "segment.bytes=1048576")
	written := testrows.Set{}
	for partition := range int32(partitions) {
		tp := offsetrange.TopicPartition{Topic: topic, Partition: partition}
		for range batches {
			written[tp] = append(written[tp], b.Produce(topic, partition, testrows.Sized(perBatch, 8<<10)...)...)
		}
	}
	require.Eventually(t, func() bool {
		local, err := b.Admin().ListLocalLogStartOffsets(t.Context(), topic)
		moved := 0
		for _, start := range local[topic] {
			if start.Offset >= batches*perBatch/2 {
				moved++
			}
		}
		return err == nil && moved == partitions
	}, 3*time.Minute, 200*time.Millisecond)

	source, err := batch.Open(b.Config())
	require.NoError(t, err)
	defer source.Close()
	whole := batch.Query{Topics: offsetrange.Topics(topic)}
	whole.PollTimeout = 20 * time.Second
	byTime := whole
	byTime.From, byTime.ExactTime = offsetrange.At(time.UnixMilli(0)), true
	for _, query := range []batch.Query{whole, byTime} {
		rows, err := source.Read(t.Context(), query)
		require.NoError(t, err)
		got, err := testrows.Drain(rows)
		require.NoError(t, err)
		testrows.RequireSet(t, written, got)
	}
}
