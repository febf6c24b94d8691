package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Open readers prefetch, and share their requests. Small partitions are opened
// by the thousand so that one request serves them all; large ones a few dozen
// at a time, so that each gets a useful share of the budget.
const (
	maxLaneWeight = 1024
	minLaneWeight = 8
	windowWeight  = 32 * maxLaneWeight
)

// stallPatience is how long a worker waits for one partition.
const stallPatience = 20 * time.Millisecond

// lane is the ranges of one partition. They are read one after the other, which
// keeps the partition in order.
type lane struct {
	ranges []offsetrange.Range // the first is being read
	weight int64
	reader *reader.Reader
	claim  session.Claim
	newest columns.Newest // since the last step
	// What the steps so far have told of the current range.
	told        offsetrange.Position
	toldOffsets int64
	toldGaps    int
}

// fanIn reads lanes on a few workers, which take turns on the open ones.
type fanIn struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	pool    *consumerpool.Pool
	options reader.Options
	// raw is the empty chain of those options, which a thousand readers need not each make.
	raw   *stages.Chain
	lanes []*lane
	// headroom is for large records, which count until the step after theirs is taken.
	headroom *session.Headroom
	workers  sync.WaitGroup
	turns    chan *lane       // open, and not with a worker
	steps    chan stages.Step // closed when the workers have ended

	mu         sync.Mutex
	unopened   []*lane
	openWeight int64
	unfinished int // lanes, and the shelf
}

// startFanIn takes the shelf over, and reads only what that lacks.
func startFanIn(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, shelf *Shelf) *fanIn {
	f := &fanIn{pool: pool, options: options, lanes: lanesOf(shelf.rest(ranges)), steps: make(chan stages.Step)}
	f.raw, _ = stages.New(options.Convert) // They name only Kafka's own columns.
	f.headroom = session.Of(pool).Consumers.NewHeadroom()
	f.ctx, f.cancel = context.WithCancelCause(session.Of(pool).Continue(ctx))
	f.turns, f.unopened, f.unfinished = make(chan *lane, len(f.lanes)), f.lanes, len(f.lanes)+1
	ended := make(chan struct{})
	forget := session.Of(pool).OnClose(func() {
		f.cancel(cluster.ErrClosed)
		<-ended
	})
	go func() {
		defer close(f.steps)
		defer close(ended)
		defer forget()
		if !f.replay(shelf) {
			return
		}
		f.finish(&lane{})
		for range min(session.Of(pool).Consumers.Parallelism(), len(f.lanes)) {
			f.workers.Go(f.work)
		}
		f.workers.Wait()
		for _, l := range f.lanes {
			if l.reader != nil {
				l.reader.Close()
			}
			l.claim.Release()
		}
	}()
	return f
}

func (f *fanIn) replay(shelf *Shelf) (whole bool) {
	defer shelf.Release()
	for len(shelf.batches) > 0 {
		if err := guard.Call(func() error { return f.replayOldest(shelf) }); err != nil {
			f.cancel(err)
			return false
		}
	}
	return true
}

// replayOldest claims room for a large record that comes from the spool, as a reader would.
func (f *fanIn) replayOldest(shelf *Shelf) error {
	claim := session.Claim{Headroom: f.headroom, PassOn: f.passOn}
	defer claim.End()
	ordinary := cmp.Or(f.options.BatchBytes, stages.DefaultBatchBytes)
	if bytes := int(shelf.batches[0].spooledBytes); bytes-ordinary > recordbatch.LargeBytes {
		if err := claim.Take(f.ctx, bytes); err != nil {
			return err
		}
	}
	step, err := shelf.take()
	if err == nil && !f.send(step) {
		return f.ctx.Err()
	}
	return err
}

func lanesOf(ranges []offsetrange.Range) (lanes []*lane) {
	byPartition := map[offsetrange.TopicPartition]*lane{}
	for _, r := range ranges {
		l := byPartition[r.TopicPartition]
		if l == nil {
			l = &lane{weight: minLaneWeight}
			lanes = append(lanes, l)
			byPartition[r.TopicPartition] = l
		}
		l.ranges = append(l.ranges, r)
		l.weight = min(l.weight+min(r.Size(), maxLaneWeight), maxLaneWeight)
	}
	return lanes
}

// openMore fills the window, after a lane of the given weight has left it.
func (f *fanIn) openMore(freed int64) {
	f.mu.Lock()
	f.openWeight -= freed
	count := 0
	for ; count < len(f.unopened) && f.openWeight < windowWeight; count++ {
		f.openWeight += f.unopened[count].weight
	}
	opening := f.unopened[:count]
	f.unopened = f.unopened[count:]
	f.mu.Unlock()
	for _, l := range opening {
		if !f.open(l) {
			return
		}
		f.turns <- l
	}
}

func (f *fanIn) open(l *lane) bool {
	var err error
	l.told, l.toldOffsets, l.toldGaps = l.ranges[0].Start(), 0, 0
	l.claim = session.Claim{Headroom: f.headroom, PassOn: f.passOn}
	ctx := handoff.With(handoff.With(handoff.With(f.ctx, f.raw), &l.claim), &l.newest)
	l.reader, err = reader.Open(ctx, f.pool, l.ranges[0], f.options)
	if err != nil {
		f.cancel(err)
	}
	return err == nil
}

func (f *fanIn) work() {
	for {
		select {
		case <-f.ctx.Done():
			return
		case l, ok := <-f.turns:
			if !ok {
				return
			}
			f.takeGuardedTurn(l)
		}
	}
}

// takeGuardedTurn is for a user's allocator.
func (f *fanIn) takeGuardedTurn(l *lane) {
	err := guard.Call(func() error {
		f.takeTurn(l)
		return nil
	})
	if err != nil {
		f.cancel(err)
	}
}

// takeTurn reads a lane for as long as it has fetched data, which is then
// neither evicted nor cold, and puts it back in line.
func (f *fanIn) takeTurn(l *lane) {
	if !l.reader.Wait(stallPatience) {
		// Its broker is away, or its data is held back. Others need not wait for that.
		f.workers.Go(func() {
			l.reader.Wait(math.MaxInt64)
			f.turns <- l
		})
		return
	}
	for more := true; more; more = l.reader.Wait(0) {
		ongoing := l.reader.Next()
		if !f.send(l.step()) {
			return
		}
		if ongoing {
			continue
		}
		l.claim.End()
		if err := l.reader.Err(); err != nil {
			f.cancel(err)
			return
		}
		l.ranges = l.ranges[1:]
		if len(l.ranges) == 0 {
			f.finish(l)
			return
		}
		if !f.open(l) {
			return
		}
	}
	l.claim.End() // or the workers might all wait for a lane that none of them has
	f.turns <- l
}

// passOn sends a claim after the steps that it was for, so that it outlasts them.
func (f *fanIn) passOn(claim *session.Claim) { f.send(stages.Step{Claim: claim}) }

func (l *lane) step() stages.Step {
	r := l.ranges[0]
	step := stages.Step{
		Partition: r.TopicPartition, From: l.told, Until: l.reader.Position(), Newest: l.newest,
		Record: l.reader.TakeRecord(), Gaps: slices.Clone(l.reader.Gaps()[l.toldGaps:]),
	}
	covered := min(max(step.Until.Offset-r.From, l.toldOffsets), r.Size())
	if step.Record == nil && l.reader.Err() == nil {
		covered = r.Size()
	}
	step.Offsets = covered - l.toldOffsets
	l.told, l.toldOffsets = step.Until, covered
	l.toldGaps += len(step.Gaps)
	l.newest = 0
	return step
}

func (f *fanIn) send(step stages.Step) bool {
	select {
	case f.steps <- step:
		return true
	case <-f.ctx.Done():
		step.Release()
		return false
	}
}

func (f *fanIn) finish(l *lane) {
	l.reader = nil
	f.openMore(l.weight)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished--
	if f.unfinished == 0 {
		close(f.turns)
	}
}

// err says why the steps have ended.
func (f *fanIn) err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unfinished == 0 {
		return nil
	}
	return context.Cause(f.ctx)
}

func (f *fanIn) stop() {
	f.cancel(nil)
	for step := range f.steps {
		step.Release()
	}
}
