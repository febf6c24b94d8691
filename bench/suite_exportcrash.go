package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

var exportCrashSuite = suite{name: "exportkill", about: "kill -9 of `karrow export`", run: withExportRig(runExportCrash)}

// sabotage starts exports, with other sizes each time, and gets in their way.
type sabotage struct {
	*exportRig
	topic  topic
	random *rand.Rand
	// patience is the longest that a run is left alone.
	patience time.Duration

	kills, overlaps, pauses int
}

type victim struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
}

func (s *sabotage) start(ctx context.Context, to string, flags ...string) (*victim, error) {
	// The cents that do not fit a SMALLINT make dead letters.
	v := &victim{cmd: exec.CommandContext(ctx, s.karrow, s.exportArgs(s.topic, to, append(flags,
		"--schema", "id BIGINT, cents SMALLINT, note STRING", "--on-bad-record", "skip", "--partition-by", "date", "--memory", "32MiB",
		"--file-size", fmt.Sprint(16+s.random.IntN(112), "KiB"), "--compression", []string{"snappy", "zstd", "gzip"}[s.random.IntN(3)],
	)...)...)}
	v.cmd.Stderr = &v.stderr
	return v, v.cmd.Start()
}

// end sends a signal, unless that is nil, and reports whether the process died of it.
func (v *victim) end(signal os.Signal) (killed bool, err error) {
	if signal != nil {
		_ = v.cmd.Process.Signal(signal) // It may have ended by itself.
	}
	if err = v.cmd.Wait(); err != nil && (signal != os.Kill || v.cmd.ProcessState.Exited()) {
		return false, fmt.Errorf("%w: %s", err, &v.stderr)
	}
	return err != nil, nil
}

func (s *sabotage) complete(ctx context.Context, to string, flags ...string) error {
	v, err := s.start(ctx, to, flags...)
	if err == nil {
		_, err = v.end(nil)
	}
	return err
}

func (s *sabotage) letRun() { time.Sleep(time.Duration(s.random.Int64N(int64(s.patience)))) }

// strike kills one run, or two that overlap, of which the first may sleep through the start of the second.
func (s *sabotage) strike(ctx context.Context, to string, flags ...string) (finished bool, err error) {
	first, err := s.start(ctx, to, flags...)
	if err != nil {
		return false, err
	}
	victims := []*victim{first}
	s.letRun()
	if kind := s.random.IntN(4); kind < 2 {
		if s.overlaps++; kind == 0 {
			s.pauses++
			_ = first.cmd.Process.Signal(syscall.SIGSTOP)
		}
		second, err := s.start(ctx, to, flags...)
		if err != nil {
			return false, err
		}
		victims = append(victims, second)
		s.letRun()
		_ = first.cmd.Process.Signal(syscall.SIGCONT)
		s.letRun()
	}
	for _, v := range victims {
		killed, err := v.end(os.Kill)
		if err != nil {
			return false, err
		}
		if finished = finished || !killed; killed {
			s.kills++
		}
	}
	return finished, nil
}

// pauseMember stops a group's member in the midst of its work, until another has
// taken its partitions and exported them. It wakes with rows that are no longer its own.
func (s *sabotage) pauseMember(ctx context.Context, to string) error {
	group := fmt.Sprint("bench-export-", os.Getpid())
	flags := []string{"-G", group, "-X", "session.timeout.ms=6000", "-X", "heartbeat.interval.ms=200"}
	sleeper, err := s.start(ctx, to, append(flags, "--follow", "--trigger", "100ms")...)
	if err != nil {
		return err
	}
	for staged := 0; staged == 0 && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		staged, _, _ = filesIn(filepath.Join(to, "_karrow", "staging"), ".staged") // Files come and go.
	}
	_ = sleeper.cmd.Process.Signal(syscall.SIGSTOP)
	if err := s.complete(ctx, to, flags...); err != nil {
		return err
	}
	_ = sleeper.cmd.Process.Signal(syscall.SIGCONT)
	// It joins again only after it has tried to commit what it held.
	for described := (kadm.DescribedGroups{}); err == nil && described[group].State != "Stable"; time.Sleep(10 * time.Millisecond) {
		described, err = s.admin.DescribeGroups(ctx, group)
	}
	_, endErr := sleeper.end(syscall.SIGTERM)
	return errors.Join(err, endErr)
}

func runExportCrash(ctx context.Context, r *exportRig) error {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	s := &sabotage{exportRig: r, random: rand.New(rand.NewPCG(7, 8))}
	s.topic = topic{Name: "bench-exportkill", Partitions: 4, PerPartition: 10_000, ValueBytes: 100, Spacing: time.Minute}
	if err := r.fill(ctx, s.topic); err != nil {
		return err
	}
	log.Printf("measuring %s", s.topic.Name)
	destinations, started := []string{r.newDestination()}, time.Now()
	if err := s.complete(ctx, destinations[0]); err != nil {
		return err
	}
	s.patience = time.Since(started) / 3

	for s.kills < kills {
		to, flags := r.newDestination(), []string{"--until", "latest"}
		if destinations = append(destinations, to); len(destinations)%2 == 1 {
			flags = nil
		}
		for s.kills < kills {
			if finished, err := s.strike(ctx, to, flags...); err != nil {
				return err
			} else if finished {
				break
			}
		}
		if err := s.complete(ctx, to, flags...); err != nil {
			return err
		}
	}
	destinations = append(destinations, r.newDestination())
	if err := s.pauseMember(ctx, destinations[len(destinations)-1]); err != nil {
		return fmt.Errorf("the paused member: %w", err)
	}

	found, err := r.requireOnce(ctx, s.topic, destinations...)
	if err != nil {
		return err
	}
	leftovers := 0
	for i, to := range destinations {
		staged, _, err := filesIn(filepath.Join(to, "_karrow", "staging"), "")
		if leftovers += staged; err != nil || found[i] != found[0] {
			return errors.Join(err, fmt.Errorf("%s differs from an export that was left alone", to))
		}
	}
	table{
		{"kills", "two runs at once", "of which one was paused", "paused members", "destinations", "leftover files", "in each, as read by DuckDB"},
		{
			fmt.Sprint(s.kills), fmt.Sprint(s.overlaps), fmt.Sprint(s.pauses), "1", fmt.Sprint(len(destinations) - 1),
			judged(fmt.Sprint(leftovers), "none", leftovers == 0),
			fmt.Sprintf("%d rows and %d dead letters: each of %d records once", found[0].Rows, found[0].Records-found[0].Rows, s.topic.records()),
		},
	}.print()
	return nil
}
