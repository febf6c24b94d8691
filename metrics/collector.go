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
	return &collector{source: source, constant: prometheus.Labels{"client_id": source.Stats().Cluster.ClientID}}
}

type collector struct {
	source   *batch.Source
	constant prometheus.Labels
}

// Describe scrapes empty statistics, since every scrape names all the families.
func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	s := scrape{constant: c.constant, describe: func(d *prometheus.Desc) { descs <- d }, emit: func(prometheus.Metric) {}}
	s.all()
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	s := scrape{Stats: c.source.Stats(), constant: c.constant, describe: func(*prometheus.Desc) {}, emit: func(m prometheus.Metric) { metrics <- m }}
	s.all()
}

// A scrape turns one snapshot of the statistics into metrics.
type scrape struct {
	batch.Stats
	constant prometheus.Labels
	describe func(*prometheus.Desc)
	emit     func(prometheus.Metric)
}

func (s *scrape) all() {
	s.gauge("build_info", "Always 1, with the versions of karrow and Go as labels.", "version", "goversion").add(1, s.Cluster.Version, runtime.Version())
	s.progress()
	s.traffic()
	s.connections()
	s.pool()
	s.groups()
}

// family is the series of one name. Its methods add one, with the values of the family's labels.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	emit func(prometheus.Metric)
}

func (s *scrape) family(kind prometheus.ValueType, name, help string, labels ...string) family {
	desc := prometheus.NewDesc("karrow_"+name, help, labels, s.constant)
	s.describe(desc)
	return family{desc, kind, s.emit}
}

func (s *scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name, help, labels...)
}

func (s *scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels...)
}

func (s *scrape) histogram(name, help string, labels ...string) family {
	return s.family(prometheus.UntypedValue, name, help, labels...)
}

func (f family) add(value int64, labels ...string) { f.addFloat(float64(value), labels...) }

func (f family) addFloat(value float64, labels ...string) {
	f.emit(prometheus.MustNewConstMetric(f.desc, f.kind, value, valid(labels)...))
}

func (f family) addDurations(durations cluster.Durations, labels ...string) {
	buckets := map[float64]uint64{}
	for _, bucket := range durations.Buckets {
		buckets[bucket.UpTo.Seconds()] = uint64(bucket.Count)
	}
	f.emit(prometheus.MustNewConstHistogram(f.desc, uint64(durations.Count), durations.Sum.Seconds(), buckets, valid(labels)...))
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

func partitionLabel(tp offsetrange.TopicPartition) string { return strconv.Itoa(int(tp.Partition)) }
