package batch

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/consumers"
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
	// What the steps so far have told of the current range.
	toldOffsets int64
	toldGaps    int
}

// step is a lane's progress: a batch, or the end of a range.
type step struct {
	record    arrow.Record
	partition offsetrange.TopicPartition
	position  offsetrange.Position
	offsets   int64
	gaps      []offsetrange.Gap

	// From decoding. After an error, position holds only if reached is set.
	skipped []*converter.BadRecordError
	bad     int
	err     error
	reached bool
}

// fanIn reads lanes on a few workers, which take turns on the open ones.
type fanIn struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	pool    *consumers.Pool
	options reader.Options
	lanes   []*lane
	workers sync.WaitGroup
	turns   chan *lane // open, and not with a worker
	steps   chan step  // closed when the workers have ended

	mu         sync.Mutex
	unopened   []*lane
	openWeight int64
	unfinished int
}

func startFanIn(ctx context.Context, pool *consumers.Pool, ranges []offsetrange.Range, options reader.Options) *fanIn {
	f := &fanIn{pool: pool, options: options, lanes: lanesOf(ranges), steps: make(chan step)}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	f.turns, f.unopened, f.unfinished = make(chan *lane, len(f.lanes)), f.lanes, len(f.lanes)
	go func() {
		defer close(f.steps)
		f.openMore(0)
		for range min(pool.Parallelism(), len(f.lanes)) {
			f.workers.Go(f.work)
		}
		f.workers.Wait()
		for _, l := range f.lanes {
			if l.reader != nil {
				l.reader.Close()
			}
		}
	}()
	return f
}

func lanesOf(ranges []offsetrange.Range) (lanes []*lane) {
	byPartition := map[offsetrange.TopicPartition]*lane{}
	for _, r := range ranges {
		l := byPartition[r.TopicPartition]
		if l == nil {
			l = &lane{weight: minLaneWeight}
			lanes, byPartition[r.TopicPartition] = append(lanes, l), l
		}
		l.ranges, l.weight = append(l.ranges, r), min(l.weight+min(r.Size(), maxLaneWeight), maxLaneWeight)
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
	l.toldOffsets, l.toldGaps = 0, 0
	if l.reader, err = reader.Open(f.ctx, (*consumerpool.Pool)(f.pool), l.ranges[0], f.options); err != nil {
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
			f.takeTurn(l)
		}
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
		if err := l.reader.Err(); err != nil {
			f.cancel(err)
			return
		}
		if l.ranges = l.ranges[1:]; len(l.ranges) == 0 {
			f.finish(l)
			return
		}
		if !f.open(l) {
			return
		}
	}
	f.turns <- l
}

func (l *lane) step() step {
	r := l.ranges[0]
	s := step{record: l.reader.Record(), partition: r.TopicPartition, position: l.reader.Position()}
	covered := min(max(s.position.Offset-r.From, l.toldOffsets), r.Size())
	if s.record != nil {
		s.record.Retain()
	} else if l.reader.Err() == nil {
		covered = r.Size()
	}
	s.offsets, s.gaps = covered-l.toldOffsets, slices.Clone(l.reader.Gaps()[l.toldGaps:])
	l.toldOffsets, l.toldGaps = covered, l.toldGaps+len(s.gaps)
	return s
}

func (f *fanIn) send(s step) bool {
	select {
	case f.steps <- s:
		return true
	case <-f.ctx.Done():
		s.release()
		return false
	}
}

func (s step) release() {
	if s.record != nil {
		s.record.Release()
	}
}

func (f *fanIn) finish(l *lane) {
	l.reader = nil
	f.openMore(l.weight)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unfinished--; f.unfinished == 0 {
		close(f.turns)
	}
}

func (f *fanIn) next() (step, bool) {
	s, ok := <-f.steps
	return s, ok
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
	for s := range f.steps {
		s.release()
	}
}
