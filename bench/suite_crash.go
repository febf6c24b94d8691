package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/karrow-go/karrow/batch"
)

var karrowPipeline = contestant{name: "karrow, pipeline", countsOnly: true, run: runPipeline}

var crashSuite = suite{name: "crash", about: "kill -9", contestants: []contestant{karrowPipeline}, run: runCrash}

const (
	kills        = 100
	maxLifetime  = 20 * time.Millisecond
	crashOffsets = 200
)

// What a pipeline tells of its first micro-batch.
const (
	firstIsNew     = "new"
	firstIsReplay  = "replayed"
	firstIsWritten = "written" // replayed, and the sink has it
)

func runCrash(ctx context.Context, l *lab) (err error) {
	t := topic{Name: "bench-crash", Partitions: 4, PerPartition: 100_000, ValueBytes: 100}
	if err := l.fill(ctx, t); err != nil {
		return err
	}
	want, err := l.measure(ctx, karrowReusing, job{Topic: t, Digest: true})
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "karrow-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	j := job{Contestant: karrowPipeline.name, Brokers: l.brokers, Topic: t, Stream: streamJob{Dir: dir}}
	random, firsts := rand.New(rand.NewPCG(5, 6)), map[string]int{}
	for kill := range kills {
		// Each run has its own limit, so only the checkpoint can give an ID the same rows again.
		j.Stream.MaxOffsets = 1 + random.Int64N(crashOffsets)
		first, err := runAndKill(ctx, j, kill%5 == 0, time.Duration(random.Int64N(int64(maxLifetime))))
		if err != nil {
			return fmt.Errorf("run %d: %w", kill, err)
		}
		firsts[first]++
	}
	j.Stream.MaxOffsets = 0
	last, err := childProcess(ctx, j)
	if err != nil {
		return err
	}
	if err := last.Run(); err != nil {
		return fmt.Errorf("the last run: %w", err)
	}

	batches, got, err := readSink(dir)
	if err != nil {
		return err
	}
	once := got.digest.sum() == want.Digest
	table{
		{"kills", "micro-batches", "replays seen", "of which the sink already had", "rows in the sink"},
		{
			fmt.Sprint(kills), fmt.Sprint(batches), fmt.Sprint(firsts[firstIsReplay] + firsts[firstIsWritten]), fmt.Sprint(firsts[firstIsWritten]),
			judged(fmt.Sprint(got.result.Rows), fmt.Sprintf("each of %d once", t.records()), once),
		},
	}.print()
	if !once {
		return errors.New("the sink's rows are not the topic's")
	}
	return nil
}

// runAndKill kills a pipeline after its lifetime, which counts from its first
// micro-batch unless it is early. It returns what the pipeline told of that one.
func runAndKill(ctx context.Context, j job, early bool, lifetime time.Duration) (first string, err error) {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	child, err := childProcess(ctx, j)
	if err != nil {
		return "", err
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := child.Start(); err != nil {
		return "", err
	}
	told := bufio.NewScanner(stdout)
	if !early {
		told.Scan()
	}
	time.Sleep(lifetime)
	killErr := child.Process.Kill()
	if early {
		told.Scan()
	}
	if waitErr := child.Wait(); child.ProcessState.Exited() {
		return "", errors.Join(errors.New("the pipeline ended before it was killed"), waitErr)
	}
	return told.Text(), errors.Join(killErr, ctx.Err())
}

func sinkFile(dir string, id int64) string { return filepath.Join(dir, fmt.Sprintf("%d.arrows", id)) }

// runPipeline writes a file for each micro-batch, unless its ID has one.
func runPipeline(ctx context.Context, j job, m *meter) error {
	checkpoint, err := batch.OpenCheckpointDir(j.Stream.Dir)
	if err != nil {
		return err
	}
	defer checkpoint.Close()
	return withStream(ctx, j, m, batch.StreamOptions{Checkpoint: checkpoint, AvailableNow: true}, func(_ *batch.Source, stream *batch.Stream) error {
		first := true
		for mb, err := range stream.All(ctx) {
			if err != nil {
				return err
			}
			content, err := encodeBatch(mb)
			if err != nil {
				return err
			}
			path := sinkFile(j.Stream.Dir, mb.ID)
			_, statErr := os.Stat(path)
			written := statErr == nil
			if first {
				first = false
				fmt.Println(describeFirst(mb.Replayed, written))
			}
			if !written {
				if err := os.WriteFile(path+".tmp", content, 0o600); err != nil {
					return err
				}
				if err := os.Rename(path+".tmp", path); err != nil {
					return err
				}
			}
			if err := mb.Commit(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeFirst(replayed, written bool) string {
	switch {
	case written:
		return firstIsWritten
	case replayed:
		return firstIsReplay
	}
	return firstIsNew
}

func encodeBatch(mb *batch.MicroBatch) ([]byte, error) {
	var content bytes.Buffer
	writer := ipc.NewWriter(&content, ipc.WithSchema(mb.Schema()))
	for mb.Next() {
		if err := writer.Write(mb.Record()); err != nil {
			return nil, err
		}
	}
	err := errors.Join(mb.Err(), writer.Close())
	return content.Bytes(), err
}

// readSink digests the files in the order of their IDs.
func readSink(dir string) (batches int64, m *meter, err error) {
	for m = (&meter{digest: newDigest()}); ; batches++ {
		content, err := os.ReadFile(sinkFile(dir, batches))
		if errors.Is(err, fs.ErrNotExist) {
			return batches, m, nil
		} else if err != nil {
			return 0, nil, err
		}
		records, err := ipc.NewReader(bytes.NewReader(content))
		if err != nil {
			return 0, nil, err
		}
		for records.Next() {
			m.take(records.Record())
		}
		records.Release()
		if err := records.Err(); err != nil {
			return 0, nil, err
		}
	}
}
