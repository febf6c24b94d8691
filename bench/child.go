package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// A contestant does a job, in a process of its own, and shows the meter what it read.
type contestant struct {
	name string
	run  func(context.Context, job, *meter) error
	// countsOnly marks a contestant that makes no Arrow records, and so no digest.
	countsOnly bool
}

// A job is what the parent asks of a child process.
type job struct {
	Contestant string
	Brokers    []string
	Topic      topic
	Proxies    map[string]string // broker address to the address to dial instead
	Command    command           // for the memory suite
	Stream     streamJob
	Digest     bool
	Profile    string // file for a CPU profile
}

// A result is a child's answer. It covers the client's whole life, from before
// the first connection, but not the start of the process.
type result struct {
	Rows        int64
	CPU         time.Duration // user and system
	Wall        time.Duration // until the last row was in hand
	Allocations uint64
	Connections int // the most opened to one broker
	PeakRSS     int64
	Digest      string
	Stream      streamFigures
	Costs       []cost // for the scale suite
}

// A meter watches one contestant. It is safe for concurrent use.
type meter struct {
	proxies map[string]string
	start   time.Time

	mu     sync.Mutex
	result result
	dials  map[string]int
	digest *digest // nil in timed runs
}

// take counts a record, which the caller still owns.
func (m *meter) take(rec arrow.Record) {
	m.count(rec.NumRows())
	if m.digest != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.digest.add(rec)
	}
}

func (m *meter) count(rows int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.result.Rows += rows
	m.result.Wall = time.Since(m.start)
}

// dial is every contestant's way to the brokers.
func (m *meter) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	m.mu.Lock()
	m.dials[addr]++
	m.result.Connections = max(m.result.Connections, m.dials[addr])
	m.mu.Unlock()

	if len(m.proxies) > 0 {
		proxy, ok := m.proxies[addr]
		if !ok {
			return nil, fmt.Errorf("no proxy stands before %s", addr)
		}
		addr = proxy
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// childProcess prepares a run of this program that does the job, in runChild.
func childProcess(ctx context.Context, j job) (*exec.Cmd, error) {
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self, "-child", string(encoded))
	child.Stderr = os.Stderr
	return child, nil
}

func runChild(ctx context.Context, encoded string) (err error) {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return fmt.Errorf("job: %w", err)
	}
	c, err := findContestant(j.Contestant)
	if err != nil {
		return err
	}
	if j.Profile != "" {
		file, createErr := os.Create(j.Profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	r, err := observe(ctx, c, j)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func findContestant(name string) (contestant, error) {
	for _, s := range suites {
		for _, c := range s.contestants {
			if c.name == name {
				return c, nil
			}
		}
	}
	return contestant{}, fmt.Errorf("no contestant is called %q", name)
}

// observe runs a contestant in this process and measures it.
func observe(ctx context.Context, c contestant, j job) (result, error) {
	m := &meter{proxies: j.Proxies, dials: map[string]int{}}
	if j.Digest {
		m.digest = newDigest()
	}
	cpuBefore, allocationsBefore, err := spent()
	if err != nil {
		return result{}, err
	}
	m.start = time.Now()
	if err := c.run(ctx, j, m); err != nil {
		return result{}, err
	}
	cpu, allocations, err := spent()
	if err != nil {
		return result{}, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.result
	r.CPU, r.Allocations = cpu-cpuBefore, allocations-allocationsBefore
	if j.Digest {
		r.Digest = m.digest.sum()
	}
	return r, nil
}

// spent is what this process has used so far.
func spent() (cpu time.Duration, allocations uint64, err error) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	var usage syscall.Rusage
	err = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), stats.Mallocs, err
}
