package interop_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	"github.com/karrow-go/karrow/internal/testkit/postgres"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const (
	debeziumVersion = "3.7.1.Final"
	debeziumPOM     = `<dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>` + debeziumVersion +
		`</version><exclusions><exclusion><groupId>org.apache.kafka</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>`
	capturedEvents = "../../../cmd/karrow/testdata/debezium"
)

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
	database.Run(script(t, "before.sql"))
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

	startConnect(t, broker.Addrs(), connector(database, withSchemas, "with_schemas"), connector(database, bare, "bare")+
		"decimal.handling.mode=string\nvalue.converter.schemas.enable=false\n")
	await("things", 4)
	await("notes", 9)
	await("limits", 2)
	database.Run(script(t, "changes.sql"))
	await("things", 22)
	await("notes", 16)
	await("limits", 4)

	database.Run(script(t, "compare.sql"))
	current := []string{"--cdc", "debezium", "--latest-per-key", "--key", "connect"}
	for _, table := range []string{"things", "notes"} {
		assertSameRows(t, database, table, "*", read(withSchemas+".public."+table, append(current, "--value", "connect")...))
	}
	assertSameRows(t, database, "notes", "*", read(bare+".public.notes", append(current, "--value", "json")...))
	declared := fieldpath.Names(ddl.MustParse(bareThings).(*arrow.StructType).Fields())
	assertSameRows(t, database, "things", strings.Join(declared, ","), read(bare+".public.things", append(current, "--value", "json", "--schema", bareThings)...))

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

func script(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "debezium", name))
	require.NoError(t, err)
	return string(text)
}

// assertSameRows has the database read karrow's rows back, and spell both sides.
func assertSameRows(t *testing.T, database *postgres.Server, table, columns, jsonl string) {
	t.Helper()
	rows := "[" + strings.ReplaceAll(strings.TrimSpace(jsonl), "\n", ",") + "]"
	withoutPadding := fmt.Sprintf(`(SELECT jsonb_agg(r #- '{spot,wkb}' #- '{spot,srid}') FROM jsonb_array_elements($rows$%s$rows$) r)`, rows)
	const spell = `SELECT key || ' of ' || id || ' = ' || value FROM (SELECT %s FROM %s) t, jsonb_each(to_jsonb(t)) ORDER BY id, key;`
	want := database.Run(fmt.Sprintf(spell, columns, table+"_view"))
	got := database.Run(fmt.Sprintf(spell, columns, fmt.Sprintf("jsonb_populate_recordset(NULL::%s_view, %s)", table, withoutPadding)))
	require.NotEmpty(t, want)
	assert.Equal(t, want, got)
	assert.NotContains(t, jsonl, `"cdc_unchanged":[`)
}

func connector(database *postgres.Server, prefix, slot string) string {
	return fmt.Sprintf(`name=%[1]s
topic.prefix=%[1]s
slot.name=%[2]s
publication.name=%[2]s
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=%[3]s
database.port=%[4]s
database.user=%[5]s
database.dbname=%[5]s
skipped.operations=none
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default=false
`, prefix, slot, database.Host, database.Port, postgres.Name)
}

// startConnect runs a standalone worker, which is among the broker's jars, until the test ends.
func startConnect(t *testing.T, brokers []string, connectors ...string) {
	t.Helper()
	kafka, err := realkafka.Classpath(t.Context())
	require.NoError(t, err)
	debezium, err := realkafka.MavenJars(t.Context(), "debezium-"+debeziumVersion, debeziumPOM)
	require.NoError(t, err)
	addrs, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)
	worker := fmt.Sprintf(`bootstrap.servers=%s
listeners=http://%s
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=offsets
plugin.discovery=service_load
`, strings.Join(brokers, ","), addrs[0])

	dir := t.TempDir()
	args := []string{
		"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", kafka + string(os.PathListSeparator) + filepath.Join(debezium, "*"), "org.apache.kafka.connect.cli.ConnectStandalone",
	}
	for i, properties := range append([]string{worker}, connectors...) {
		args = append(args, fmt.Sprintf("%d.properties", i))
		require.NoError(t, os.WriteFile(filepath.Join(dir, args[len(args)-1]), []byte(properties), 0o600))
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "java", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // It has been killed.
			t.Logf("Kafka Connect ended with:\n%s", log.Bytes()[max(0, log.Len()-4096):])
		}
	})
}
