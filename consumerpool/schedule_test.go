package consumerpool

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/schedule")

// TestSchedulerScripts runs testdata/schedule. A line is a # comment, a command of
// [script.run], or that command's indented output. No goroutine runs and nothing is dialled.
func TestSchedulerScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/schedule/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			s := &script{t: t, now: time.Unix(0, 0)}
			for line := range strings.Lines(string(text)) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				s.out.WriteString(line)
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					s.run(words[0], words[1:])
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(s.out.String()), 0o644))
				return
			}
			require.Equal(t, string(text), s.out.String())
		})
	}
}

type script struct {
	t         *testing.T
	out       strings.Builder
	now       time.Time
	pool      *Pool
	consumers map[string]*consumer
	names     map[*consumer]string
	requests  map[string]*request
}

func (s *script) run(command string, args []string) {
	var names []string
	options := map[string]string{}
	for _, arg := range args {
		if key, value, ok := strings.Cut(arg, "="); ok {
			options[key] = value
		} else {
			names = append(names, arg)
		}
	}
	switch command {
	case "pool": // budget=SIZE [fetch=SIZE]
		s.open(options)
	case "advance": // DURATION
		s.now = s.now.Add(s.duration(names[0]))
	case "schedule":
		s.schedule()
	case "answer": // REQUEST [latency=DURATION] NAME=SIZE|end|moved|denied ...; the others are left out
		s.answer(s.requests[names[0]], options)
	case "state":
		s.state()
	default:
		for _, name := range names {
			s.act(command, name, options)
		}
	}
}

// act does what a consumer's reader would.
func (s *script) act(command, name string, options map[string]string) {
	c := s.consumers[name]
	switch command {
	case "borrow": // NAME ... [leader=ADDR] [topic=NAME]
		r := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: cmp.Or(options["topic"], name)}, Until: 1000}
		c = s.pool.lend(r, true, s.now)
		c.leader.Addr = cmp.Or(options["leader"], "b1")
		s.consumers[name], s.names[c] = c, name
	case "route": // NAME ... leader=ADDR
		c.leader.Addr = options["leader"]
	case "wait": // until it is given data
		c.waitingSince = s.now
		s.pool.want(c)
	case "read": // all that it holds
		c.position, c.lastUsed = c.fetchFrom, s.now
		c.forget()
		s.pool.want(c)
	case "return":
		s.pool.takeBack(c, s.now)
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *script) open(options map[string]string) {
	config, err := Config{FetchBytes: s.size(cmp.Or(options["fetch"], "0"))}.withDefaults()
	require.NoError(s.t, err)
	client, err := kclient.Open(cluster.Config{Brokers: []string{"127.0.0.1:1"}})
	require.NoError(s.t, err)
	s.pool = newPool(client, config)
	s.t.Cleanup(s.pool.Close)
	s.pool.budget.limit = int64(s.size(options["budget"]))
	s.consumers, s.names, s.requests = map[string]*consumer{}, map[*consumer]string{}, map[string]*request{}
}

func (s *script) schedule() {
	s.pool.evictExpired(s.now)
	todo := s.pool.schedule(s.now)
	for _, r := range todo.requests {
		id, kind := fmt.Sprint("r", len(s.requests)+1), "fetch"
		s.requests[id] = r
		if r.MaxWait > 0 {
			kind = "long poll"
		}
		var asked []string
		for i, c := range r.consumers {
			asked = append(asked, s.names[c]+"="+kib(r.Partitions[i].MaxBytes))
		}
		s.printf("%s: %s of %s from %s: %s", id, kind, kib(r.MaxBytes), r.Addr, strings.Join(asked, " "))
	}
	for _, c := range todo.unrouted {
		s.printf("look up the leader of %s", s.names[c])
	}
	switch {
	case !todo.next.IsZero():
		s.printf("again in %v", todo.next.Sub(s.now))
	case len(todo.requests)+len(todo.unrouted) == 0:
		s.printf("nothing")
	}
}

func (s *script) answer(r *request, options map[string]string) {
	r.Latency = s.duration(cmp.Or(options["latency"], "0s"))
	for i, c := range r.consumers {
		result := &r.Partitions[i]
		answer, answered := options[s.names[c]]
		result.Answered, result.End, result.HighWatermark = answered, c.until, c.until
		switch answer {
		case "":
		case "end": // of what can be read
			result.End = result.From.Offset
		case "moved":
			result.Err = cluster.NotLeaderOrFollower
		case "denied":
			result.Err = cluster.TopicAuthorizationFailed
		default:
			result.Batches, result.Next.Offset = make([]byte, s.size(answer)), result.From.Offset+1
			c.waitingSince = time.Time{}
		}
	}
	s.pool.complete(r, nil, s.now)
}

func (s *script) state() {
	stats := s.pool.Stats()
	s.printf("held %s, reserved %s, dropped %s, %d idle, %d evicted",
		kib(stats.HeldBytes), kib(s.pool.budget.reserved), kib(stats.DroppedBytes), stats.Idle, stats.Evictions)
	for _, name := range slices.Sorted(maps.Keys(s.consumers)) {
		if c := s.consumers[name]; c.err != nil {
			s.printf("%s failed with code %d", name, int(cluster.CodeOf(c.err)))
		} else if c.held > 0 {
			s.printf("%s holds %s", name, kib(c.held))
		}
	}
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(&s.out, "  "+format+"\n", args...) }

func (s *script) size(text string) int {
	size, err := humanize.ParseBytes(text)
	require.NoError(s.t, err)
	return int(size)
}

func (s *script) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return duration
}

func kib[N int | int64](bytes N) string { return fmt.Sprint(bytes>>10, "Ki") }
