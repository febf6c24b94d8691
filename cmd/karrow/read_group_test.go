package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func TestGroupReadsWhatIsNew(t *testing.T) {
	topic, id := newTopic(t, 1), testbroker.Name()
	topic.Fill(topic.name, 0, 5, 5)
	read := func(flags ...string) []int64 { return offsetsOf(t, topic.read(append(flags, "-G", id)...).ok(t)) }

	assert.Equal(t, []int64{2, 3, 4}, read("--from", "2", "--max-offsets", "2"))
	assert.Empty(t, read())
	topic.Fill(topic.name, 0, 4, 1)
	topic.DeleteRecords(topic.name, 0, 7)
	topic.read("-G", id).fails(t, exitDataLoss, "[5, 7)")
	tolerant := topic.read("-G", id, "--from", "earliest", "--fail-on-data-loss=false")
	tolerant.warns(t, "[5, 7)")
	assert.Equal(t, []int64{7, 8}, offsetsOf(t, tolerant.stdout))
}

func TestGroupPropertiesReachTheMember(t *testing.T) {
	topic, id, file := newTopic(t, 1), testbroker.Name(), filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffgroup.instance.id=first \r\nsession.timeout.ms=soon\r\n"), 0o600))

	topic.read("-G", id, "-F", file).fails(t, exitUsage, "session.timeout.ms")
	topic.read("-G", id, "-X", "session.timeout.ms=50").fails(t, exitUsage, "group.min.session.timeout.ms")
	topic.read("-G", id, "-F", file, "-X", "kafka.session.timeout.ms=60000", "-X", "max.poll.interval.ms=90000").ok(t)
	described, err := topic.Admin().DescribeGroups(t.Context(), id)
	require.NoError(t, err)
	require.Len(t, described[id].Members, 1, "a static member keeps its place")
	assert.Equal(t, new("first"), described[id].Members[0].InstanceID)
}

func TestOnlyTheFlagJoinsAGroup(t *testing.T) {
	topic, id := newTopic(t, 1), testbroker.Name()
	topic.Fill(topic.name, 0, 1, 1)
	topic.read("--checkpoint", t.TempDir(), "-X", "group.id="+id, "-X", "group.instance.id=first").warns(t, "group.id, group.instance.id")
	groups, err := topic.Admin().ListGroups(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, groups.Groups(), id)
}

// The port is closed, so each of these is found before connecting.
func TestGroupUsageMistakes(t *testing.T) {
	broker := closedPort(t)
	for cause, flags := range map[string][]string{
		"--checkpoint cannot be used with --group": {"-G", "g", "--checkpoint", t.TempDir()},
		"--group cannot be used with --limit":      {"-G", "g", "-n", "1"},
		"--group cannot be used with --until":      {"-G", "g", "--until", "latest"},
		"the group ID is empty":                    {"-G", ""},
		"ends with a blank":                        {"-G", "g\r"},
		"shares whole topics":                      {"-G", "g", "-p", "0"},
		"must be below the session timeout":        {"-G", "g", "-X", "heartbeat.interval.ms=45000"},
		"group.instance.id":                        {"-G", "g", "-X", "group.instance.id="},
	} {
		karrow(t, append([]string{"read", "-b", broker, "-t", "orders"}, flags...)...).fails(t, exitUsage, cause)
	}
}
