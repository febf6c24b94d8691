//go:build unix

package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// KARROW_ICEBERG_KILLS is how many each catalog gets.
func TestReadersAgreeAfterKillsAndStalls(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("KARROW_ICEBERG_KILLS"), "12"))
	require.NoError(t, err)
	local := newSite(t, testbroker.Real(t))
	var questions []question
	for _, s := range []site{local, local.withJavasCatalog()} {
		questions = slices.Concat(questions, s.tableOfEveryType(), s.survive(kills))
	}
	askReaders(t, questions)
}

// survive has two writers at a time on each of two tables. One is stopped, the other killed, and the first woken and killed.
func (s site) survive(kills int) []question {
	topic, random := s.Topic(2), mathrand.New(mathrand.NewPCG(3, 4))
	var all []string
	latest, counts := map[int]string{}, [2]int{}
	produce := func() {
		for partition := range 2 {
			records := make([]testbroker.Record, 40)
			for i := range records {
				key, n := 2*random.IntN(60)+partition, random.IntN(1000)
				records[i], latest[key] = keyed(fmt.Sprint(key), fmt.Sprintf(`{"id":%d,"n":%d,"shop":"s%d"}`, key, n, n%2)), fmt.Sprintf("[%d,%d]", key, n)
				if n < 100 {
					records[i].Value = nil
					delete(latest, key)
				}
				all = append(all, fmt.Sprintf("[%d,%d]", partition, counts[partition]+i))
			}
			s.Produce(topic, int32(partition), records...)
			counts[partition] += len(records)
		}
	}
	flagsOf := func(name string) []string {
		flags := []string{"-t", topic, "--value", "json", "--flatten", "--partition-by", "shop", "--table-property", table.MinSnapshotsToKeepKey + "=8"}
		return append(flags, map[string][]string{"shop.latest": {"--upsert"}}[name]...)
	}
	version := func(name string) string {
		if loaded := s.load(name); loaded != nil {
			return loaded.MetadataLocation()
		}
		return ""
	}
	// feed keeps the writers busy until one has committed, and then for a seeded moment.
	feed := func(name string) {
		before := version(name)
		require.Eventually(s.t, func() bool { produce(); return version(name) != before }, time.Minute, 150*time.Millisecond)
		produce()
		<-time.After(time.Duration(random.IntN(60_000)) * time.Microsecond)
	}
	for round := range kills / 2 {
		name := []string{"shop.all", "shop.latest"}[round%2]
		start := func() (process *os.Process, kill func()) {
			cmd, stderr := s.child(s.args("export", name, append(flagsOf(name), "--follow", "--trigger", "10ms")...)...)
			require.NoError(s.t, cmd.Start())
			return cmd.Process, func() {
				_, _ = cmd.Process.Kill(), cmd.Wait() // Its state tells.
				require.Equal(s.t, -1, cmd.ProcessState.ExitCode(), "%s", stderr)
			}
		}
		stalled, killStalled := start()
		feed(name)
		s.whileIdle(func() { require.NoError(s.t, stalled.Signal(syscall.SIGSTOP)) })
		_, killOther := start()
		feed(name)
		if round%4 >= 2 {
			s.run("maintain", name, "--grace=0").ends(s.t, 0, "compacted")
		}
		require.NoError(s.t, stalled.Signal(syscall.SIGCONT))
		feed(name)
		killOther()
		feed(name)
		killStalled()
	}
	for _, name := range []string{"shop.all", "shop.latest"} {
		s.run("export", name, flagsOf(name)...).ends(s.t, 0, "exported")
	}
	return []question{s.question("shop.all", "kafka_partition,kafka_offset", "", all...), s.question("shop.latest", "id,n", "", slices.Collect(maps.Values(latest))...)}
}

// whileIdle holds a SQLite catalog's lock: a process that is stopped with it would hold all others up.
func (s site) whileIdle(do func()) {
	if s.config.Catalog != "" {
		do()
		return
	}
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.config.Warehouse, "catalog.db")+"?_pragma=busy_timeout(60000)&_txlock=exclusive")
	require.NoError(s.t, err)
	defer db.Close()
	tx, err := db.BeginTx(s.t.Context(), nil)
	require.NoError(s.t, err)
	do()
	require.NoError(s.t, tx.Rollback())
}
