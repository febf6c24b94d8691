package testbroker

import (
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
)

// Fixed starts a kfake cluster with empty topics of so many partitions. The IDs of
// the cluster and the topics are always the same, and stored fixtures rely on them.
func Fixed(t testing.TB, partitions map[string]int) *FakeBroker {
	t.Helper()
	type object = map[string]any
	var topics []object
	for name, count := range partitions {
		id := sha256.Sum256([]byte(name))
		topics = append(topics, object{"name": name, "id": id[:16], "partitions": count, "replicas": 1, "configs": object{"retention.ms": "-1"}})
	}
	// kfake takes a topic's ID only from the state that it has saved.
	dir := t.TempDir()
	for name, content := range map[string]object{"meta.json": {"version": 1, "cluster_id": "fixed"}, "topics.json": {"version": 1, "topics": topics}} {
		data, err := json.Marshal(content)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return Fake(t, kfake.DataDir(dir))
}
