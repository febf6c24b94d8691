package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/karrow-go/karrow/internal/testkit/realkafka"
)

func TestContestantsReadTheSameRows(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	defer broker.Close()
	t.Setenv(realkafka.BrokersEnv, broker.ListenAddrs()[0])
	l := new(lab)
	require.NoError(t, l.connect(t.Context()))
	defer func() { assert.NoError(t, l.close()) }()

	seeded := topic{Name: "events", Partitions: 2, PerPartition: 10_000, ValueBytes: 100, Zstd: true}
	require.NoError(t, l.fill(t.Context(), seeded))
	digests := map[string][]string{}
	for _, c := range readContestants {
		r, err := observe(t.Context(), c, job{Brokers: l.brokers, Topic: seeded, Digest: true})
		require.NoError(t, err, c.name)
		assert.Equal(t, seeded.records(), r.Rows, c.name)
		if !c.countsOnly {
			digests[r.Digest] = append(digests[r.Digest], c.name)
		}
	}
	assert.Len(t, digests, 1)
}

func TestDigestSeesCellsAndOrderButNotInterleaving(t *testing.T) {
	type row struct {
		partition int32
		offset    int64
		value     []byte
	}
	sum := func(rows ...row) string {
		m := &meter{digest: newDigest()}
		b := newRowBuilder(topic{Name: "events", ValueBytes: 1}, m)
		for _, r := range rows {
			b.add(nil, r.value, r.partition, r.offset, time.UnixMilli(r.offset), 0)
		}
		b.flush()
		return m.digest.sum()
	}
	first, second, elsewhere := row{0, 0, []byte{}}, row{0, 1, []byte("b")}, row{1, 0, []byte("c")}
	want := sum(first, second, elsewhere)
	assert.Equal(t, want, sum(first, elsewhere, second))
	assert.NotEqual(t, want, sum(second, first, elsewhere))
	assert.NotEqual(t, want, sum(row{0, 0, nil}, second, elsewhere))
	assert.NotEqual(t, want, sum(first, second))
}
