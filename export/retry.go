package export

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/offsetset"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

// retryBytes is how much of the dead letters' files one commit takes, unless one is larger.
const retryBytes = 16 << 20

// retryRejected replaces files of dead letters by rows, and by files of those that are
// still bad. Each replacement is one commit, which no other can repeat.
func (r *run) retryRejected(ctx context.Context) error {
	return r.untilWritten(ctx, func(ctx context.Context) error {
		if err := r.startWriter(ctx, offsetrange.Selection{}); err != nil {
			return err
		}
		names, err := r.destination.DeadLetterFiles(ctx)
		r.progress.Committed.StillRejected = 0
		for err == nil && len(names) > 0 {
			names, err = r.writer.retrySome(ctx, names)
		}
		if err != nil {
			r.writer.fault = err // Part of a replacement must never be committed.
		}
		return err
	})
}

// retrySome takes the first files. It reads them only after the commit before, by
// when any that another writer has retried are gone.
func (w *writer) retrySome(ctx context.Context, names []string) (rest []string, _ error) {
	var letters []lake.DeadLetter
	var files []lake.File
	for size := 0; len(names) > 0 && size < retryBytes; names = names[1:] {
		data, err := w.destination.ReadDeadLetters(ctx, names[0])
		if err != nil {
			return nil, err
		}
		more, err := lake.ParseDeadLetters(data)
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, names[0], err)
		}
		letters, size = append(letters, more...), size+len(data)
		files = append(files, lake.File{Path: names[0], Rows: int64(len(more)), Bytes: int64(len(data))})
	}
	slices.SortStableFunc(letters, func(a, b lake.DeadLetter) int { return a.Compare(b.TopicPartition) })
	stillBad, lost, err := w.retry(ctx, letters)
	if err != nil {
		return nil, err
	}
	if stillBad == len(letters) {
		w.discardFiles()
	} else {
		w.retried = files
	}
	if err := w.flush(); err != nil {
		return nil, err
	}
	w.progress.Committed.Retried += int64(len(letters) - stillBad - lost)
	w.progress.Committed.StillRejected += int64(stillBad)
	return names, nil
}

// retry puts letters into the open files, as rows or as letters again.
func (w *writer) retry(ctx context.Context, letters []lake.DeadLetter) (stillBad, lost int, _ error) {
	options := w.readOptions().Convert
	options.Decide, options.OnSkip = nil, func(*converter.BadRecordError) {}
	if options.OnBadRecord == converter.Fail {
		options.OnBadRecord = converter.Skip
	}
	types, err := stages.Survey(ctx, options, func(surveying converter.Options) error {
		return w.replay(ctx, letters, surveying, func(stages.Step, []lake.DeadLetter) error { return nil })
	})
	if err == nil {
		err = w.adopt(types)
	}
	if err != nil {
		return 0, 0, err
	}
	options.Types = w.types
	err = w.replay(ctx, letters, options, func(step stages.Step, among []lake.DeadLetter) error {
		at := func(offset int64) int {
			index, _ := slices.BinarySearchFunc(among, offset, func(l lake.DeadLetter, offset int64) int { return cmp.Compare(l.Offset, offset) })
			return index
		}
		if err := w.openFiles(); err != nil {
			return err
		}
		for _, bad := range step.Skipped {
			letter := among[at(bad.Offset)]
			letter.Reason = bad.Reason()
			if err := w.files.Reject(letter); err != nil {
				return err
			}
		}
		for _, gap := range gapsAmong(step.Gaps, among) {
			w.gaps, lost = append(w.gaps, gap), lost+int(gap.Until-gap.From)
		}
		stillBad, w.filtered = stillBad+len(step.Skipped), w.filtered+step.Filtered
		step.Skipped = nil
		_, err := w.add(step)
		return err
	})
	return stillBad, lost, err
}

// gapsAmong narrows gaps down to the letters: the records between them are in the files.
func gapsAmong(gaps []offsetrange.Gap, letters []lake.DeadLetter) (narrow []offsetrange.Gap) {
	for _, gap := range gaps {
		for _, letter := range letters {
			last := len(narrow) - 1
			switch {
			case letter.Offset < gap.From, letter.Offset >= gap.Until && gap.Until != offsetrange.Latest:
			case last >= 0 && narrow[last].Until == letter.Offset && narrow[last].Cause == gap.Cause:
				narrow[last].Until++
			default:
				narrow = append(narrow, offsetrange.Gap{TopicPartition: gap.TopicPartition, From: letter.Offset, Until: letter.Offset + 1, Cause: gap.Cause})
			}
		}
	}
	return narrow
}

// replay takes letters through the stages. With each step come the letters that it is of, in order.
func (w *writer) replay(ctx context.Context, letters []lake.DeadLetter, options converter.Options, take func(stages.Step, []lake.DeadLetter) error) error {
	for len(letters) > 0 {
		count := w.alike(letters)
		among := letters[:count]
		letters = letters[count:]
		replay := w.replayStored
		if among[0].Withheld {
			replay = w.replayFromKafka
		}
		if err := replay(ctx, among, options, func(step stages.Step) error { return take(step, among) }); err != nil {
			return err
		}
	}
	return nil
}

// alike counts the first letters that can be one batch, or one range.
func (w *writer) alike(letters []lake.DeadLetter) int {
	first, bytes := letters[0], 0
	for i, letter := range letters[1:] {
		bytes += len(letters[i].Key) + len(letters[i].Value)
		isFull := !first.Withheld && (bytes >= w.query.BatchBytes || i+1 >= w.query.BatchRows)
		isAlike := letter.TopicPartition == first.TopicPartition && letter.TopicID == first.TopicID && letter.Withheld == first.Withheld
		if isFull || !isAlike || letter.Offset <= letters[i].Offset {
			return i + 1
		}
	}
	return len(letters)
}

func rangeOf(letters []lake.DeadLetter) offsetrange.Range {
	first := letters[0]
	return offsetrange.Range{TopicPartition: first.TopicPartition, TopicID: first.TopicID, From: first.Offset, Until: letters[len(letters)-1].Offset + 1}
}

func (w *writer) replayStored(ctx context.Context, letters []lake.DeadLetter, options converter.Options, take func(stages.Step) error) error {
	chain, err := stages.New(options)
	if err != nil {
		return err
	}
	chain.LimitBatches(w.query.BatchBytes)
	r, mem := rangeOf(letters), memory.DefaultAllocator
	next := &stages.Step{Partition: r.TopicPartition, From: r.Start(), Until: r.End(), Record: lake.Columns(mem, chain.InputSchema(), letters)}
	for next != nil && err == nil {
		step := chain.Run(ctx, mem, *next)
		next, err = step.TakeRest(), step.Err
		if err == nil {
			err = take(step)
		}
		step.Release()
	}
	return err
}

func (w *writer) replayFromKafka(ctx context.Context, letters []lake.DeadLetter, convert converter.Options, take func(stages.Step) error) error {
	var offsets offsetset.Builder
	for _, letter := range letters {
		offsets.Add(letter.Offset)
	}
	r, options := rangeOf(letters), w.query.Options
	r.Only, options.Convert = offsetrange.Subset(offsets.Finish()), convert
	reading, err := pipeline.Start(ctx, w.source.Pool(), []offsetrange.Range{r}, options)
	if err != nil {
		return err
	}
	defer reading.Close()
	for reading.Next() {
		if err := take(reading.Step); err != nil {
			return err
		}
	}
	if reading.Err != nil {
		return fmt.Errorf("reading dead letters that have no payload from Kafka: %w", reading.Err)
	}
	return checkLost(r, reading.Positions[r.TopicPartition].Offset, reading.Gaps)
}
