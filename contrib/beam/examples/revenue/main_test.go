package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestMain(m *testing.M) { prismtest.Main(m) }

func TestRevenue(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(2)
	broker.ProduceValues(topic, 0, `{"item": "tea", "quantity": 2, "price": 5.05}`, `{"item": "oats", "quantity": 1, "price": 5}`, `{"price": 1}`)
	broker.ProduceValues(topic, 1, `{"item": "tea", "quantity": 1, "price": 0.20, "note": "gift"}`, `{"item": "oats", "quantity": 1, "price": -7.5}`)
	output := filepath.Join(t.TempDir(), "revenue.txt")

	_, err := prismtest.Run(t, pipeline(karrowio.Brokers{Addresses: broker.Addrs()}, topic, output))
	require.NoError(t, err)

	report, err := os.ReadFile(output)
	require.NoError(t, err)
	assert.Equal(t, "\"oats\" -2.50\n\"tea\" 10.30\n", string(report))
}
