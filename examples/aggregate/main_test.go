package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/karrowtest"
)

const asProgram = "AGGREGATE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// shop produces orders, and knows what their totals must be.
type shop struct {
	kafka  *karrowtest.Cluster
	topic  string
	orders int
	totals map[string]int64
}

func newShop(kafka *karrowtest.Cluster) *shop {
	s := &shop{kafka: kafka, topic: "aggregate-" + rand.Text(), totals: map[string]int64{}}
	kafka.CreateTopic(s.topic, 4)
	return s
}

func (s *shop) sell(count int) {
	var records []karrowtest.Record
	for range count {
		s.orders++
		o := order{Customer: fmt.Sprint("customer-", s.orders%7), Cents: int64(s.orders)}
		s.totals[o.Customer] += o.Cents
		records = append(records, karrowtest.Values(int32(s.orders%4), asJSON(o))...)
	}
	s.kafka.Produce(s.topic, records...)
}

func openDatabase(t *testing.T) (path string, db *sql.DB) {
	path = filepath.Join(t.TempDir(), "totals.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(tables)
	require.NoError(t, err)
	return path, db
}

func requireTotals(t *testing.T, db *sql.DB, want map[string]int64) {
	t.Helper()
	var got string
	require.NoError(t, db.QueryRow(`SELECT json_group_object(customer, cents) FROM totals`).Scan(&got))
	require.JSONEq(t, asJSON(want), got)
}

func TestAMicroBatchThatAnotherHasStoredIsFenced(t *testing.T) {
	_, db := openDatabase(t)
	decoder, err := fromjson.For[order]()
	require.NoError(t, err)
	mb := karrowtest.MicroBatch(t, converter.Options{Value: decoder}, karrowtest.Values(0, `{"customer":"ada","cents":5}`)...)
	require.NoError(t, store{db}.Add(t.Context(), mb.Plan().End))

	assert.ErrorIs(t, store{db}.apply(t.Context(), mb), sql.ErrNoRows, "the stored position is past it")
	requireTotals(t, db, map[string]int64{})
}

func TestTwoMembersShareTheWorkAndStopGracefully(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(karrowtest.New(t))
		path, db := openDatabase(t)
		var members sync.WaitGroup
		defer members.Wait()
		stopping, stop := context.WithCancel(t.Context())
		defer stop()
		for range 2 {
			members.Go(func() { assert.NoError(t, run(stopping, s.kafka.Config(), group.Config{ID: "totals"}, s.topic, path)) })
			s.sell(100)
			time.Sleep(time.Minute) // which takes no time in a bubble
			requireTotals(t, db, s.totals)
		}
		aborted := s.kafka.Begin()
		aborted.Produce(s.topic, karrowtest.Values(0, `{"customer":"nobody","cents":1}`)...)
		aborted.Abort()
		s.sell(100)
		time.Sleep(time.Minute)
		requireTotals(t, db, s.totals)
	})
}

func TestKilledMembersNeitherLoseNorDoubleAnOrder(t *testing.T) {
	brokers := os.Getenv("KARROW_TEST_BROKERS")
	if brokers == "" {
		t.Skip("waits for real sessions to end; set KARROW_TEST_BROKERS")
	}
	s := newShop(karrowtest.Connect(t, strings.Split(brokers, ",")...))
	path, db := openDatabase(t)
	start := func() *exec.Cmd {
		member := exec.CommandContext(t.Context(), os.Args[0], s.kafka.Config().Brokers[0], s.topic, path)
		member.Env, member.Stderr = append(os.Environ(), asProgram+"=1"), os.Stderr
		require.NoError(t, member.Start())
		t.Cleanup(func() { _ = member.Wait() }) // The context's end has killed it.
		return member
	}
	// sellUntil keeps the members busy until they have counted so many orders.
	sellUntil := func(orders, pace int) {
		for counted, deadline := 0, time.Now().Add(time.Minute); counted < orders; time.Sleep(2 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "%d of %d orders are counted", counted, orders)
			s.sell(pace)
			require.NoError(t, db.QueryRow(`SELECT coalesce(sum(position ->> 'offset'), 0) FROM positions`).Scan(&counted))
		}
	}

	members := []*exec.Cmd{start(), start()}
	for round := range 3 {
		sellUntil(s.orders+500, 8)
		require.NoError(t, members[round%2].Process.Kill())
		members[round%2] = start()
	}
	sellUntil(s.orders, 0)
	requireTotals(t, db, s.totals)
	for _, member := range members {
		require.NoError(t, member.Process.Signal(syscall.SIGTERM))
		require.NoError(t, member.Wait())
	}
}
