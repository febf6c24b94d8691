package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/metrics"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	tick     = 5 * time.Millisecond
)

// watched is a source, and a registry that checks its collector's consistency.
type watched struct {
	*batch.Source
	t        *testing.T
	registry *prometheus.Registry
}

func watch(t *testing.T, config cluster.Config) watched {
	t.Helper()
	source, err := batch.Open(config)
	require.NoError(t, err)
	t.Cleanup(source.Close)
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(metrics.NewCollector(source)))
	return watched{source, t, registry}
}

// scrape gives a family's series by the values of their labels, without client_id,
// in the order of the labels' names. A histogram's value is its count.
func (w watched) scrape(name string) map[string]float64 {
	w.t.Helper()
	families, err := w.registry.Gather()
	require.NoError(w.t, err)
	series := map[string]float64{}
	for _, family := range families {
		if family.GetName() != "karrow_"+name {
			continue
		}
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				if label.GetName() != "client_id" {
					labels = append(labels, label.GetValue())
				}
			}
			series[strings.Join(labels, " ")] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

// total adds up a family's series, of which there must be some.
func (w watched) total(name string) (sum int64) {
	w.t.Helper()
	series := w.scrape(name)
	require.NotEmpty(w.t, series, name)
	for _, value := range series {
		sum += int64(value)
	}
	return sum
}

// read reads a query to its end.
func (w watched) read(query batch.Query) error {
	rows, err := w.Read(w.t.Context(), query)
	if err != nil {
		return err
	}
	return drain(rows)
}

func drain(rows *batch.Rows) error {
	for rows.Next() { // only the counting matters
	}
	return rows.Err()
}

func whole(topics ...string) batch.Query { return batch.Query{Topics: offsetrange.Topics(topics...)} }
