package testexport

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

const upkeepRounds = 4

// life is a job that rejects fractions, widens and retries them under a pruned log, and is
// then continued with a destination for each topic.
type life struct {
	t      *testing.T
	broker *testbroker.Broker
	source *batch.Source
	topic  string
	open   func(name string) export.Store
	death  *death
}

// CheckUpkeep has the process die at every so many writes of a job's life in turn, and
// runs it again. Each record must end up once.
func CheckUpkeep(t *testing.T, stride int64, open func(name string) export.Store) {
	t.Helper()
	broker := testbroker.New(t)
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	deaths := 0
	for call, hasDied := int64(1), true; hasDied; call += stride {
		l := life{t: t, broker: broker, source: source, topic: broker.Topic(1), death: &death{takesEffect: deaths%2 == 1}}
		l.open = func(name string) export.Store { return open(fmt.Sprint(call, "/", name)) }
		l.death.callsLeft.Store(call)
		hasDied = l.live()
		l.check(call)
		deaths++
	}
	require.Greater(t, int64(deaths)*stride, int64(60))
}

func (l life) live() (hasDied bool) {
	store := func(name string) export.Store {
		if hasDied {
			return l.open(name)
		}
		return mortal{l.open(name), l.death}
	}
	for round := range upkeepRounds {
		l.broker.ProduceValues(l.topic, 0, `{"price":1,"shop":"a"}`, `{"price":0.5,"shop":"b"}`, `{"price":`)
		if err := l.run(round, store); err != nil {
			require.ErrorIs(l.t, err, errDead)
			hasDied = true
			require.NoError(l.t, l.run(round, store))
		}
	}
	return l.death.callsLeft.Load() <= 0
}

func (l life) run(round int, store func(string) export.Store) error {
	schema := "price DOUBLE, shop STRING"
	if round < 2 {
		schema = "price INT, shop STRING"
	}
	decoder, err := fromjson.New(ddl.MustParse(schema), fromjson.Options{})
	require.NoError(l.t, err)
	q := batch.Query{Topics: offsetrange.Topics(l.topic)}
	q.Convert = converter.Options{Value: decoder, OnBadRecord: converter.Skip, Confidential: round == 1}
	options := export.Options{RejectedTo: store("rejected"), KeepCommits: 2, RetryRejected: round == 2, OnNotice: func(string) {}}
	if round < upkeepRounds-1 {
		options.PartitionKeys = []string{"value.shop"}
		_, err = export.Run(l.t.Context(), l.source, q, store("old"), options)
		return err
	}
	options.ContinueFrom = store("old")
	open := func(context.Context, export.Route, *batch.Query, *export.Options) (export.Store, error) {
		return store("new"), nil
	}
	_, err = export.RunEach(l.t.Context(), l.source, q, export.Routes{ByTopic: true, Open: open}, options)
	return err
}

func (l life) check(call int64) {
	rows, letters := slices.Concat(Rows(l.t, l.open("old")), Rows(l.t, l.open("new"))), DeadLetters(l.t, l.open("rejected"))
	require.Equal(l.t, FirstOffsets(3*upkeepRounds), Places(slices.Concat(rows, letters)), "after a death at write %d", call)
	require.Len(l.t, letters, upkeepRounds, "after a death at write %d", call)
	for _, name := range []string{"old", "new", "rejected"} {
		require.Empty(l.t, Names(l.t, l.open(name), "_karrow/staging/"), "after a death at write %d", call)
	}
	require.LessOrEqual(l.t, len(Names(l.t, l.open("old"), "_karrow/log/")), 5)
}
