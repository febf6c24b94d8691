package interop_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/testkit/connect"
	"github.com/karrow-go/karrow/internal/testkit/postgres"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const capturedEvents = "../../../cmd/karrow/testdata/debezium"

// The second connector writes no schemas, and so needs DDL for what only those would tell.
const bareThings = `id INT, small INT, big BIGINT, flag BOOLEAN, single FLOAT, wide DOUBLE, price DECIMAL(14,3), huge DECIMAL(50,10), loose DECIMAL(9,5),
	cash DECIMAL(20,2), name STRING, doc STRING, blob BINARY, uid STRING, plain STRING, tree STRING, page STRING, feeling STRING, address STRING,
	day DATE FORMAT 'epoch_days', zoned_clock TIME, local TIMESTAMP_NTZ FORMAT 'epoch_micros', instant TIMESTAMP, span BIGINT,
	ns ARRAY<INT>, words ARRAY<STRING>, prices ARRAY<DECIMAL(6,2)>, days ARRAY<DATE FORMAT 'epoch_days'>, uids ARRAY<STRING>,
	spot STRUCT<x: DOUBLE, y: DOUBLE>, added DATE FORMAT 'epoch_days'`

func TestDebeziumsCurrentRowsEqualTheDatabases(t *testing.T) {
	t.Parallel()
	broker := testbroker.Real(t)
	database := postgres.Start(t)
	database.Run(connect.Script(t, "before.sql"))
	withSchemas, bare := testbroker.Name(), testbroker.Name()
	for _, prefix := range []string{withSchemas, bare} {
		for _, table := range []string{"things", "notes", "limits"} {
			broker.CreateTopic(prefix+".public."+table, 3)
		}
	}
	read := func(topic string, flags ...string) string {
		var stdout, stderr bytes.Buffer
		args := append([]string{"read", "-b", strings.Join(broker.Addrs(), ","), "-t", topic, "--format", "jsonl"}, flags...)
		program := cli.Program[struct {
			Read cli.ReadCommand `cmd:""`
		}]{Name: "karrow"}
		assert.Zero(t, program.Run(t.Context(), args, &cli.Process{Stdout: &stdout, Stderr: &stderr, SetMemoryLimit: func(int64) int64 { return 0 }}), "%s", &stderr)
		return stdout.String()
	}
	await := func(table string, records int64) {
		for _, prefix := range []string{withSchemas, bare} {
			topic := prefix + ".public." + table
			hasAll := func() bool { return broker.End(topic, 0)+broker.End(topic, 1)+broker.End(topic, 2) >= records }
			require.Eventually(t, hasAll, 3*time.Minute, 200*time.Millisecond, "%s never had %d records", topic, records)
		}
	}

	connect.StartDebezium(t, broker.Addrs(), connect.Debezium(database, withSchemas, "with_schemas"), connect.Debezium(database, bare, "bare")+
		"decimal.handling.mode=string\nvalue.converter.schemas.enable=false\n")
	await("things", 4)
	await("notes", 9)
	await("limits", 2)
	database.Run(connect.Script(t, "changes.sql"))
	await("things", 22)
	await("notes", 16)
	await("limits", 4)

	database.Run(connect.Script(t, "compare.sql"))
	current := []string{"--cdc", "debezium", "--latest-per-key", "--key", "connect"}
	for _, table := range []string{"things", "notes"} {
		connect.AssertSameRows(t, database, table, "*", read(withSchemas+".public."+table, append(current, "--value", "connect")...))
	}
	connect.AssertSameRows(t, database, "notes", "*", read(bare+".public.notes", append(current, "--value", "json")...))
	declared := fieldpath.Names(ddl.MustParse(bareThings).(*arrow.StructType).Fields())
	connect.AssertSameRows(t, database, "things", strings.Join(declared, ","), read(bare+".public.things", append(current, "--value", "json", "--schema", bareThings)...))

	const infinite = "id > 0 AND day > '9999-01-01' AND local > '9999-01-01' AND local3 > '9999-01-01' AND instant > '9999-01-01' OR " +
		"id < 0 AND day < '0001-01-01' AND local < '0001-01-01' AND local3 < '0001-01-01' AND instant < '0001-01-01'"
	limits := append([]string{"--value", "connect", "--columns", "id,day,local,local3,instant"}, current...)
	assert.Equal(t, 4, strings.Count(read(withSchemas+".public.limits", append(limits, "--where", infinite)...), "\n"))

	if *updateFixtures {
		for _, table := range []string{"things", "notes"} {
			records := read(withSchemas+".public."+table, "--key", "string", "--value", "string", "--columns", "partition,key,value")
			capture(t, table, strings.ReplaceAll(records, withSchemas, "shop"))
		}
	}
}

func capture(t *testing.T, table, jsonl string) {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(jsonl))
	require.NoError(t, errors.Join(err, writer.Close()))
	require.NoError(t, os.WriteFile(filepath.Join(capturedEvents, table+".jsonl.gz"), packed.Bytes(), 0o600))
}
