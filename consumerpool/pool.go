// Package consumerpool keeps the consumers of one cluster warm, fetches for them,
// and holds them all within one memory budget.
//
// A consumer is a cursor on one partition, with the bytes that were fetched ahead
// of it. Readers borrow one, and the pool keeps it for the range that follows. The
// fetches of all consumers go into shared requests per broker.
//
// [Open] one pool for each cluster, and give it to batch.NewSource, reader.Open or
// group.Join. A program that is content with the defaults needs only batch.Open.
package consumerpool

import (
	"container/list"
	"context"
	"sync"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/offsetrange"
)

// Pool is made by [Open]. It is safe for concurrent use.
type Pool struct {
	handle
	session *session.Session
	client  *kclient.Client
	config  Config
	ctx     context.Context // ends on Close
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	// wake tells the scheduler that something has changed.
	wake chan struct{}
	// openers has one element for each conversion that may run at once.
	openers chan *recordbatch.Opener

	// mu guards the rest, and the consumers.
	mu        sync.Mutex
	loaned    map[*consumer]struct{}
	idle      map[offsetrange.TopicPartition][]*consumer
	idleByAge list.List // of *consumer, the oldest first
	wanting   []*consumer
	// nextInLine is a waiting reader that found no room. Nobody may take room before it.
	nextInLine *consumer
	seen       map[offsetrange.TopicPartition]bool // scratch
	brokers    map[string]*brokerLoad
	refreshing bool
	budget     budget
	stats      Stats
}

// handle keeps the embedded field unexported.
type handle = session.Handle

// Open checks the settings and makes a pool. It does not connect yet.
func Open(connection cluster.Config, config Config) (*Pool, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	client, err := kclient.Open(connection)
	if err != nil {
		return nil, err
	}
	conversions, fetched := config.split()
	p := &Pool{
		client:  client,
		config:  config,
		wake:    make(chan struct{}, 1),
		openers: make(chan *recordbatch.Opener, conversions),
		loaned:  map[*consumer]struct{}{},
		idle:    map[offsetrange.TopicPartition][]*consumer{},
		brokers: map[string]*brokerLoad{},
		seen:    map[offsetrange.TopicPartition]bool{},
		budget:  budget{limit: fetched},
	}
	p.session = &session.Session{Client: client, Logger: client.Logger(), Consumers: lender{p}, MaxBatchBytes: config.MaxBatchBytes}
	p.handle = p.session.Handle()
	for range conversions {
		p.openers <- recordbatch.NewOpener(config.MaxBatchBytes)
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.tasks.Go(p.runScheduler)
	return p, nil
}

// Close ends all fetches and closes the connections. Open readers then fail with
// [cluster.ErrClosed]. It can be repeated.
func (p *Pool) Close() {
	p.mu.Lock() // so that Await starts no fetch from here on
	p.cancel()
	p.mu.Unlock()
	p.client.Close()
	p.tasks.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idleByAge.Len() > 0 {
		p.retire(p.oldestIdle())
	}
}
