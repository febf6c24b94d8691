package connect

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/postgres"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
)

const (
	debeziumVersion = "3.7.1.Final"
	debeziumPOM     = `<dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>` + debeziumVersion +
		`</version><exclusions><exclusion><groupId>org.apache.kafka</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>`
)

//go:embed testdata
var scripts embed.FS

// Script is before.sql, changes.sql or compare.sql.
func Script(t *testing.T, name string) string {
	t.Helper()
	text, err := scripts.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

// StartDebezium runs connectors from [Debezium] on the broker's own version of Connect.
func StartDebezium(t *testing.T, brokers []string, connectors ...string) {
	t.Helper()
	kafka, err := realkafka.Classpath(t.Context())
	require.NoError(t, err)
	debezium, err := realkafka.MavenJars(t.Context(), "debezium-"+debeziumVersion, debeziumPOM)
	require.NoError(t, err)
	light := []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", kafka + string(os.PathListSeparator) + filepath.Join(debezium, "*")}
	Start(t, light, brokers, connectors...)
}

// Debezium configures a connector for all tables.
func Debezium(database *postgres.Server, prefix, slot string) string {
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

// AssertSameRows has the database read karrow's rows back, and spell both sides.
func AssertSameRows(t *testing.T, database *postgres.Server, table, columns, jsonl string) {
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
