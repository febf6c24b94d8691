package stamps

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// A scan's fetches grow from the first size to the largest.
	firstFetchBytes, largestFetchBytes = 64 << 10, 1 << 20
	scansAtOnce                        = 8
	longPollWait                       = 500 * time.Millisecond
	emptyFetchPause                    = 20 * time.Millisecond
)

// StallError ends a search that has made no progress for [Finder.Patience].
type StallError struct {
	offsetrange.TopicPartition
	Offset int64
	// HeldBack says that an open transaction is the cause.
	HeldBack bool
}

func (e *StallError) Error() string {
	return fmt.Sprintf("%v: no data came from offset %d on", e.TopicPartition, e.Offset)
}

// Is makes a silent broker count as an unreachable one.
func (e *StallError) Is(target error) bool { return target == cluster.ErrUnreachable && !e.HeldBack }

// scanner shows rules the records of one partition.
type scanner struct {
	Finder
	partition offsetrange.TopicPartition
	log       planning.Log
	opener    *recordbatch.Opener
	// uncommitted includes the records of open and aborted transactions.
	uncommitted bool
}

// each works on a few items at a time, with a scanner for the item's partition.
func each[Key comparable, Item, Result any](
	ctx context.Context, f Finder, items map[Key]Item, partition func(Key) offsetrange.TopicPartition,
	work func(context.Context, scanner, Item) (Result, error),
) (map[Key]Result, error) {
	var mu sync.Mutex
	results := make(map[Key]Result, len(items))
	openers := sync.Pool{New: func() any { return recordbatch.NewOpener(f.MaxBatchBytes) }}
	scans, ctx := errgroup.WithContext(ctx)
	scans.SetLimit(scansAtOnce)
	for key, item := range items {
		scans.Go(func() error {
			tp := partition(key)
			opener, _ := openers.Get().(*recordbatch.Opener)
			defer openers.Put(opener)
			result, err := work(ctx, scanner{Finder: f, partition: tp, log: f.Logs[tp], opener: opener}, item)
			mu.Lock()
			defer mu.Unlock()
			results[key] = result
			return err
		})
	}
	return results, scans.Wait()
}

// scan goes through [from, until) until the rule is satisfied. It shows all of
// each fetch, and waits for an open transaction.
func (s scanner) scan(ctx context.Context, from, until int64, r rule) error {
	size, deadline := firstFetchBytes, time.Now().Add(s.Patience)
	for from < until && !r.satisfied() {
		fetched, err := s.Client.Peek(ctx, kclient.Fetch{
			MaxWait: min(longPollWait, s.Patience), MaxBytes: size, MaxBatchBytes: s.MaxBatchBytes, Uncommitted: s.uncommitted,
			Partitions: []kclient.PartitionFetch{{
				TopicPartition: s.partition, From: offsetrange.Position{Offset: from, TopicID: s.log.TopicID}, MaxBytes: size,
			}},
		})
		switch {
		case err != nil:
			return fmt.Errorf("%v: %w", s.partition, err)
		case fetched.Batches != nil:
			err := s.show(fetched, from, until, r)
			if b, ok := r.(boundary); ok && err != nil {
				if _, final := b.pick(); final { // The fault lies beyond what is wanted.
					return nil
				}
			}
			if err != nil {
				return fmt.Errorf("%v: %w", s.partition, err)
			}
			from, size, deadline = fetched.Next.Offset, min(4*size, largestFetchBytes), time.Now().Add(s.Patience)
		case fetched.Answered && fetched.HighWatermark < until:
			return fmt.Errorf("%v: %w", s.partition, planning.ErrLogChanged)
		case time.Now().After(deadline):
			return &StallError{s.partition, from, fetched.Answered && fetched.End <= from}
		default:
			interrupt.Sleep(ctx, emptyFetchPause)
		}
	}
	return nil
}

func (s scanner) show(fetched kclient.PartitionFetch, from, until int64, r rule) error {
	defer recycle.Put(fetched.Batches)
	filter := recordbatch.NewFilter(fetched.Aborted)
	for data := fetched.Batches; len(data) > 0; {
		raw, rest, err := recordbatch.Cut(data)
		if err != nil || raw.BaseOffset() >= until {
			return err
		}
		if err := raw.Verify(); err != nil {
			return err
		}
		data = rest
		if !filter.Admits(raw) {
			continue
		}
		var batch recordbatch.Batch
		if err := s.opener.Open(raw, &batch); err != nil {
			return err
		}
		batch.From, batch.Until = from, until
		for record := new(recordbatch.Record); batch.Next(record); {
			r.see(Record{record.Offset, record.Timestamp})
		}
		if batch.Err() != nil {
			return batch.Err()
		}
	}
	return nil
}

// Record is a record's place, and its timestamp in milliseconds: -1 if it has none.
type Record struct{ Offset, Stamp int64 }

// ClockSkew is how far apart two clocks may be before one of them counts as wrong.
const ClockSkew = time.Minute

// leastRealStamp leaves out the -1 and 0 of producers that have no clock, which date nothing.
const leastRealStamp = 1

// A rule is shown records in the log's order.
type rule interface {
	see(Record)
	// satisfied says that no more need be fetched.
	satisfied() bool
}

// A boundary is a rule that looks for where a time falls.
type boundary interface {
	rule
	// pick is the choice so far, or nil, and whether later records cannot change it.
	pick() (choice *Record, final bool)
}

// first picks the first record stamped at or after limit.
type first struct {
	limit int64
	// watchful looks at the records after the pick, too.
	watchful bool

	found *Record
	// passedEarlier says that a record came before the pick, and followed that one came after it.
	passedEarlier, followed bool
	// contradiction follows the pick, but is stamped before limit and long before the pick.
	contradiction *Record
}

func (f *first) see(r Record) {
	switch {
	case f.found == nil && r.Stamp >= f.limit:
		f.found = new(r)
	case f.found == nil:
		f.passedEarlier = f.passedEarlier || r.Stamp >= leastRealStamp
	case r.Stamp >= 0:
		f.followed = true
		longBefore := r.Stamp < f.limit && r.Stamp < f.found.Stamp-ClockSkew.Milliseconds()
		if longBefore && f.contradiction == nil {
			f.contradiction = new(r)
		}
	}
}

func (f *first) satisfied() bool { return f.found != nil && (f.followed || !f.watchful) }

func (f *first) pick() (*Record, bool) { return f.found, f.found != nil }

// last picks the last record.
type last struct{ found *Record }

func (l *last) see(r Record)  { l.found = &r }
func (*last) satisfied() bool { return false }

// witnessesNeeded is how many records must agree that a time has passed.
const witnessesNeeded = 1000

// passed picks the record from which on the log stays at or after limit.
//
// Stamps beyond limit may come from a fast clock. But even that clock measures how
// much time goes by. So a run of them is believed only once it has advanced as far
// as the record before it was short of limit, and for at least margin.
type passed struct {
	limit, margin int64
	// shortfall is how far the last record before the run was short of limit.
	shortfall int64

	start     *Record // of the run
	least     int64   // of the run's stamps
	witnesses int
	// broken says that a record was stamped before limit.
	broken bool
}

// never is a margin that no run covers.
const never = math.MaxInt64

func (p *passed) see(r Record) {
	switch {
	case r.Stamp < 0 || p.satisfied():
		return
	case r.Stamp < p.limit:
		p.start, p.witnesses, p.shortfall, p.broken = nil, 0, p.limit-r.Stamp, true
		return
	case p.start == nil:
		p.start, p.least = new(r), r.Stamp
	}
	p.least = min(p.least, r.Stamp)
	if r.Stamp-p.least >= max(p.margin, p.shortfall) {
		p.witnesses++
	}
}

func (p *passed) satisfied() bool { return p.witnesses >= witnessesNeeded }

func (p *passed) pick() (*Record, bool) { return p.start, p.satisfied() }

// untilBroken is a [passed] that is also satisfied by one record before its limit.
type untilBroken struct{ passed }

func (u *untilBroken) satisfied() bool { return u.broken || u.passed.satisfied() }
