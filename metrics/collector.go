// Package metrics exposes a source's statistics to Prometheus.
//
// A scrape reads [batch.Source.Stats]. It asks no broker, and reading costs the
// same with and without a collector.
package metrics

import (
	"runtime"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// NewCollector returns a collector of the source's metrics. Each has the label
// client_id, so sources with different client IDs can share a registry.
func NewCollector(source *batch.Source) prometheus.Collector {
	c := &collector{source: source, constant: prometheus.Labels{"client_id": source.Stats().Cluster.ClientID}}
	c.gauge("build_info", "Always 1, with the versions of karrow and Go as labels.", func(s *snapshot, add addValue) {
		add(1, s.Cluster.Version, runtime.Version())
	}, "version", "goversion")
	c.declareProgress()
	c.declareTraffic()
	c.declareConnections()
	c.declarePool()
	c.declareGroups()
	return c
}

type collector struct {
	source   *batch.Source
	constant prometheus.Labels
	families []family
}

// family is the series of one name.
type family struct {
	desc    *prometheus.Desc
	collect func(*snapshot, chan<- prometheus.Metric)
}

// snapshot is what one scrape sees.
type snapshot struct {
	batch.Stats
	groups map[string]groupStats
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range c.families {
		descs <- f.desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	s := &snapshot{Stats: c.source.Stats()}
	s.groups = byGroup(s.Groups)
	for _, f := range c.families {
		f.collect(s, metrics)
	}
}

// These add one series, with the values of its family's labels.
type (
	addValue     func(value float64, labels ...string)
	addDurations func(durations cluster.Durations, labels ...string)
)

func (c *collector) counter(name, help string, series func(*snapshot, addValue), labels ...string) {
	c.declare(prometheus.CounterValue, name, help, series, labels...)
}

func (c *collector) gauge(name, help string, series func(*snapshot, addValue), labels ...string) {
	c.declare(prometheus.GaugeValue, name, help, series, labels...)
}

func (c *collector) declare(kind prometheus.ValueType, name, help string, series func(*snapshot, addValue), labels ...string) {
	desc := c.describe(name, help, labels)
	c.families = append(c.families, family{desc, func(s *snapshot, metrics chan<- prometheus.Metric) {
		series(s, func(value float64, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(desc, kind, value, valid(labels)...)
		})
	}})
}

func (c *collector) histogram(name, help string, series func(*snapshot, addDurations), labels ...string) {
	desc := c.describe(name, help, labels)
	c.families = append(c.families, family{desc, func(s *snapshot, metrics chan<- prometheus.Metric) {
		series(s, func(durations cluster.Durations, labels ...string) {
			buckets := map[float64]uint64{}
			for _, bucket := range durations.Buckets {
				buckets[bucket.UpTo.Seconds()] = uint64(bucket.Count)
			}
			metrics <- prometheus.MustNewConstHistogram(desc, uint64(durations.Count), durations.Sum.Seconds(), buckets, valid(labels)...)
		})
	}})
}

func (c *collector) describe(name, help string, labels []string) *prometheus.Desc {
	return prometheus.NewDesc("karrow_"+name, help, labels, c.constant)
}

// valid quotes names that are not UTF-8, which Prometheus refuses as labels.
// Replacing their bytes could make two of them one, which fails the whole scrape.
func valid(labels []string) []string {
	for i, label := range labels {
		if !utf8.ValidString(label) {
			labels[i] = strconv.Quote(label)
		}
	}
	return labels
}

// single is a family of one series.
func single(value func(*snapshot) int64) func(*snapshot, addValue) {
	return func(s *snapshot, add addValue) { add(float64(value(s))) }
}

// each is a family with one series for each entry of a map, labelled by its key.
func each[T any](entries func(*snapshot) map[string]T, value func(T) int64) func(*snapshot, addValue) {
	return func(s *snapshot, add addValue) {
		for label, entry := range entries(s) {
			add(float64(value(entry)), label)
		}
	}
}

func partitionLabel(tp offsetrange.TopicPartition) string { return strconv.Itoa(int(tp.Partition)) }
