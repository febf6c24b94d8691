//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/karrow-go/karrow/internal/testkit/connect"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// These need Apache Kafka: see bench-iceberg in the Makefile.

// cost is that of a whole process.
type cost struct {
	cpu     time.Duration
	peakMiB int64
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s of CPU, %d MiB", c.cpu.Seconds(), c.peakMiB)
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// costSoFar is zero once the process has ended.
func costSoFar(pid int) (c cost) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if peak, fields := peakLine.FindSubmatch(status), strings.Fields(string(stat)); peak != nil && len(fields) > 14 {
		kiB, _ := strconv.ParseInt(string(peak[1]), 10, 64)
		user, _ := strconv.ParseInt(fields[13], 10, 64)
		system, _ := strconv.ParseInt(fields[14], 10, 64)
		c = cost{time.Duration(user+system) * 10 * time.Millisecond, kiB >> 10}
	}
	return c
}

func measure(b *testing.B, program string, args ...string) (c cost) {
	b.Helper()
	cmd, stderr := exec.CommandContext(b.Context(), program, args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	require.NoError(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for { // The kernel's own count of the peak includes the process that has forked.
		select {
		case err := <-ended:
			require.NoError(b, err, "%s", stderr)
			return cost{cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), c.peakMiB}
		case <-time.After(10 * time.Millisecond):
			c.peakMiB = max(c.peakMiB, costSoFar(cmd.Process.Pid).peakMiB)
		}
	}
}

func build(b *testing.B, dir string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "program")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-C", dir, "-o", path, ".").CombinedOutput()
	require.NoError(b, err, "%s", output)
	return path
}

// fill produces JSON of about 200 bytes, to 8 partitions by its key.
func (s site) fill(topic string, count int, keyOf func(i int) int) {
	client, random := s.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression())), mathrand.New(mathrand.NewPCG(5, 6))
	words := strings.Fields("order parcel left at the door customer asked for a blue gift wrap express delivery returned invoice paid by card")
	failure := kgo.AbortingFirstErrPromise(client)
	for i := range count {
		key := keyOf(i)
		value := fmt.Appendf(nil, `{"id":%d,"user":%d,"kind":"%s","cents":%d,"note":"`, key, random.IntN(1e6), words[random.IntN(6)], random.IntN(1e5))
		for len(value) < 194 {
			value = append(append(value, words[random.IntN(len(words))]...), ' ')
		}
		client.Produce(s.t.Context(), &kgo.Record{Topic: topic, Partition: int32(key % 8), Key: strconv.AppendInt(nil, int64(key), 10), Value: append(value, `"}`...)}, failure.Promise())
	}
	require.NoError(s.t, cmp.Or(client.Flush(s.t.Context()), failure.Err()))
}

func (s site) total(name, key string) int {
	loaded := s.load(name)
	if loaded == nil || loaded.CurrentSnapshot() == nil {
		return 0
	}
	return loaded.CurrentSnapshot().Summary.Properties.GetInt(key, 0)
}

func identity(i int) int { return i }

func BenchmarkAppend(b *testing.B) {
	const records = 4_000_000
	s := newSite(b, testbroker.Real(b)).withJavasCatalog()
	topic, ours, plain := s.Topic(8), build(b, "."), build(b, "../../../../cmd/karrow")
	s.fill(topic, records, identity)
	flags := []string{"-t", topic, "--value", "json", "--flatten"}
	var tables, folders []cost
	for round := range 3 {
		name := fmt.Sprint("shop.ours", round)
		tables = append(tables, measure(b, ours, s.args("export", name, flags...)...))
		folders = append(folders, measure(b, plain, append([]string{"export", "-b", s.Addrs()[0], "--to", b.TempDir()}, flags...)...))
		require.Equal(b, records, s.total(name, "total-records"))
	}
	median := func(costs []cost) cost {
		return slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })[1]
	}
	ourCost, plainCost := median(tables), median(folders)
	b.Logf("karrow-iceberg: %v; karrow export: %v; %.2fx (at most 1.2x)", ourCost, plainCost, ourCost.cpu.Seconds()/plainCost.cpu.Seconds())
	sink, startUp := s.runSink(b, topic, records)
	b.Logf("Connect sink: %v, after %v to start; %.1fx the CPU (at least 5x), %.1fx the memory (at least 10x)",
		sink, startUp, sink.cpu.Seconds()/ourCost.cpu.Seconds(), float64(sink.peakMiB)/float64(ourCost.peakMiB))
}

// runSink counts the CPU from when the sink has made its table, and gives it the heap of Kafka's own script.
func (s site) runSink(b *testing.B, topic string, records int) (_ cost, startUp time.Duration) {
	b.Helper()
	const connectVersion = "4.3.1" // The sink does not start on 4.4.
	jars, err := realkafka.MavenJars(b.Context(), "iceberg-sink-"+icebergVersion, jar("org.apache.kafka", "connect-runtime", connectVersion, "")+
		jar("org.apache.kafka", "connect-json", connectVersion, "")+jar("org.slf4j", "slf4j-simple", "1.7.36", "")+
		icebergJar("kafka-connect", "")+icebergJar("parquet", "")+icebergJar("orc", "")+hadoopJars)
	require.NoError(b, err)
	worker := connect.Start(b, []string{"-Xms256M", "-Xmx2G", "-cp", filepath.Join(jars, "*")}, s.Addrs(), fmt.Sprintf(`name=%[1]s
connector.class=org.apache.iceberg.connect.IcebergSinkConnector
topics=%[1]s
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
iceberg.tables=shop.sink
iceberg.tables.auto-create-enabled=true
iceberg.tables.write-props.write.parquet.compression-codec=snappy
iceberg.catalog.type=rest
iceberg.catalog.uri=%[2]s
iceberg.catalog.io-impl=org.apache.iceberg.hadoop.HadoopFileIO
iceberg.kafka.bootstrap.servers=%[3]s
iceberg.control.topic=%[4]s
iceberg.control.commit.interval-ms=15000
`, topic, s.config.Catalog, s.Addrs()[0], s.Topic(1)))
	require.Eventually(b, func() bool { return s.load("shop.sink") != nil }, 3*time.Minute, 50*time.Millisecond)
	startUp = costSoFar(worker.Pid).cpu
	require.Eventually(b, func() bool { return s.total("shop.sink", "total-records") >= records }, 8*time.Minute, time.Second)
	whole := costSoFar(worker.Pid)
	return cost{whole.cpu - startUp, whole.peakMiB}, startUp
}

func BenchmarkUpsert(b *testing.B) {
	const changes = 10_000
	ours := build(b, ".")
	for _, keys := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			s, random := newSite(b, testbroker.Real(b)), mathrand.New(mathrand.NewPCG(7, 8))
			topic := s.Topic(8)
			upsert := func(count int, keyOf func(int) int) cost {
				s.fill(topic, count, keyOf)
				c := measure(b, ours, s.args("export", "shop.latest", "-t", topic, "--value", "json", "--flatten", "--upsert")...)
				require.Equal(b, keys, s.total("shop.latest", "total-records")-s.total("shop.latest", "total-position-deletes"))
				return c
			}
			anyKey := func(int) int { return random.IntN(keys) }
			b.Logf("first load: %v", upsert(keys, identity))
			b.Logf("a run with %d changes: %v", changes, upsert(changes, anyKey))
			indexes, _ := filepath.Glob(filepath.Join(s.index, "*.db"))
			index, err := os.Stat(indexes[0])
			require.NoError(b, err)
			require.NoError(b, os.RemoveAll(s.index))
			b.Logf("the same after losing the index, of %d MiB: %v", index.Size()>>20, upsert(changes, anyKey))
		})
	}
}

// BenchmarkCommits compares two spans of a following run, each with a whole round of upkeep.
func BenchmarkCommits(b *testing.B) {
	ours := build(b, ".")
	for name, flags := range map[string][]string{"append": nil, "upsert": {"--upsert"}} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, testbroker.Real(b))
			topic := s.Topic(1)
			cmd := exec.CommandContext(b.Context(), ours, s.args("export", "shop.t", append(flags, "-t", topic, "--value", "json", "--follow", "--trigger", "1ms")...)...)
			stderr, err := cmd.StderrPipe()
			require.NoError(b, cmp.Or(err, cmd.Start()))
			defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
			lines, spent := bufio.NewScanner(stderr), map[int]time.Duration{}
			for commit := 1; commit <= 1010; commit++ {
				s.Produce(topic, 0, keyed(fmt.Sprint(commit), `{"n":1}`), keyed(fmt.Sprint(commit/2), `{"n":2}`))
				require.True(b, lines.Scan() && strings.Contains(lines.Text(), "published"), lines.Text())
				spent[commit] = costSoFar(cmd.Process.Pid).cpu
			}
			each := func(until int) time.Duration { return (spent[until] - spent[until-40]) / 40 }
			b.Logf("CPU for each of the commits 11 to 50: %v; 171 to 210: %v; 971 to 1,010: %v", each(50), each(210), each(1010))
		})
	}
}
