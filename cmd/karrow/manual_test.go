//go:build unix

package main

import (
	"encoding/binary"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/internal/cli/demo"
	"github.com/karrow-go/karrow/internal/testkit/manual"
)

var (
	// A comment, or where the shell sends the output. The test takes the output itself.
	commandTail = regexp.MustCompile(`^((?:[^"]|"[^"]*")*?)\s+(#|\||>>?)\s.*`)
	// Nobody wants to wait five minutes for the first output.
	longTrigger = regexp.MustCompile(`--trigger \S+`)
	endless     = regexp.MustCompile(`--follow|--serve`)
)

// commandsIn finds the karrow commands of a shell script or a help text.
func commandsIn(text string) (commands []string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if line = strings.Join(strings.Fields(line), " "); strings.HasPrefix(line, "karrow ") {
			commands = append(commands, commandTail.ReplaceAllString(line, "$1"))
		}
	}
	return commands
}

func TestTheManualsCommandsRun(t *testing.T) {
	places := map[string]string{}
	for _, name := range []string{"demo", "read", "plan", "export", "status"} {
		for _, command := range commandsIn(karrow(t, name, "--help").ok(t)) {
			places[command] = name + " --help"
		}
	}
	for _, block := range manual.Blocks(t, "../..", "sh") {
		for _, command := range commandsIn(block.Text) {
			places[command] = block.Place
		}
	}
	require.Greater(t, len(places), 20, "the commands are no longer found")

	servers := startManualServers(t)
	for command, place := range places {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			servers.run(t, command)
		})
	}
}

// manualServers are the broker and the registry that the manual takes for granted.
type manualServers struct{ broker, registry string }

func startManualServers(t *testing.T) manualServers {
	t.Helper()
	broker, err := demo.Start(t.Context(), 0)
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	registry := httptest.NewServer(demo.Registry())
	t.Cleanup(registry.Close)

	// The demo has no bare Avro or Protobuf.
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()[0]))
	require.NoError(t, err)
	defer client.Close()
	for topic, value := range map[string][]byte{
		"readings":  binary.AppendVarint(nil, 21),
		"clicks":    protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), "/tea"),
		"orders-eu": []byte("{}"),
	} {
		_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, topic)
		require.NoError(t, err)
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: value}).FirstErr())
	}
	return manualServers{broker.ListenAddrs()[0], registry.URL}
}

// workDir holds the files that the commands mention.
func (s manualServers) workDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"client.properties":    "security.protocol=PLAINTEXT\nbootstrap.servers=" + s.broker,
		"mask.key":             maskKey,
		"reading.avsc":         `{"type":"record","name":"Reading","fields":[{"name":"celsius","type":"long"}]}`,
		"click.proto":          `syntax = "proto3"; package shop; message Click { string page = 1; }`,
		"orders-job/offsets/0": "v1\n{}\n" + `{"orders":{"0":3000,"1":3000,"2":3000}}`,
		"orders-job/commits/0": "v1\n{}",
	} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// run gives the command to a shell, with a folder and a bucket of its own. It
// must succeed without a warning, and come up with something.
func (s manualServers) run(t *testing.T, command string) {
	t.Helper()
	now := time.Now().UTC()
	yesterday, today := now.AddDate(0, 0, -1).Format(time.DateOnly), now.Format(time.DateOnly)
	line := strings.NewReplacer(
		"http://localhost:8081", s.registry, "localhost:9092", s.broker, "localhost:9464", "127.0.0.1:0",
		"port 9092", "port 0", "port 8081", "port 0", "/data/", "./", "2026-12-24", yesterday, "2026-12-25", today,
	).Replace(longTrigger.ReplaceAllString(command, "--trigger 50ms"))
	require.NotContains(t, line, "localhost", "an address that is not the test's")

	self, err := os.Executable()
	require.NoError(t, err)
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-uc", `exec "$0"`+strings.TrimPrefix(line, "karrow"), self)
	shell.Dir = s.workDir(t)
	if strings.Contains(command, "--continue-from lake/orders") || strings.HasPrefix(command, "karrow status") {
		karrow(t, "export", "-b", s.broker, "-t", "orders", "--last", "1", "--to", filepath.Join(shell.Dir, "lake", "orders")).fails(t, exitDone, "exported")
	}
	shell.Env = []string{
		asCommand + "=1", "GORACE=atexit_sleep_ms=0", "TMPDIR=" + t.TempDir(),
		"yesterday=" + yesterday, "today=" + today, "KAFKA_PASSWORD=secret",
		"AWS_ENDPOINT_URL=" + serveLake(t), "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	var stdout, stderr watchedOutput
	shell.Stdout, shell.Stderr = &stdout, &stderr
	if endless.MatchString(command) {
		stop := sync.OnceFunc(func() { _ = shell.Process.Signal(os.Interrupt) })
		if stdout.then = stop; strings.HasPrefix(command, "karrow export") {
			stderr.then = stop // It has only its report.
		}
	}
	require.NoError(t, shell.Start())
	defer time.AfterFunc(time.Minute, func() { _ = shell.Process.Kill() }).Stop()

	err = shell.Wait()

	report := fmt.Sprintf("%s\n%s", line, stderr.text)
	require.NoError(t, err, report)
	assert.NotContains(t, string(stderr.text), "warning", report)
	written, err := filepath.Glob(filepath.Join(shell.Dir, "*.parquet"))
	require.NoError(t, err)
	assert.True(t, len(stdout.text) > 0 || len(written) > 0 || strings.Contains(string(stderr.text), "exported"), report)
}

// serveLake starts an S3 that has the bucket lake, and returns its URL.
func serveLake(t *testing.T) string {
	t.Helper()
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("lake"))
	server := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	return server.URL
}

// watchedOutput keeps what is written to it, and calls then, if set, at each write.
type watchedOutput struct {
	text []byte
	then func()
}

func (o *watchedOutput) Write(p []byte) (int, error) {
	if o.text = append(o.text, p...); o.then != nil {
		o.then()
	}
	return len(p), nil
}
