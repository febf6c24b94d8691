package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/contrib/iceberg"
	"github.com/karrow-go/karrow/internal/testkit/connect"
	"github.com/karrow-go/karrow/internal/testkit/postgres"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

const (
	icebergVersion = "1.12.0"
	hadoopJars     = `<dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-api</artifactId><version>3.5.0</version></dependency>
		<dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-runtime</artifactId><version>3.5.0</version></dependency>`
)

func jar(group, name, version, more string) string {
	return fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>%s</dependency>", group, name, version, more)
}

func icebergJar(name, more string) string {
	return jar("org.apache.iceberg", "iceberg-"+name, icebergVersion, more)
}

// withJavasCatalog serves Java's reference REST catalog until the test ends.
func (s site) withJavasCatalog() site {
	jars, err := realkafka.MavenJars(s.t.Context(), "iceberg-rest-"+icebergVersion, icebergJar("core", "")+icebergJar("core", "<classifier>tests</classifier>")+hadoopJars+
		jar("org.eclipse.jetty.ee10", "jetty-ee10-servlet", "12.1.15", "")+jar("org.xerial", "sqlite-jdbc", "3.54.1.0", "")+jar("org.slf4j", "slf4j-simple", "2.0.20", ""))
	require.NoError(s.t, err)
	addrs, err := realkafka.FreeAddrs(1)
	require.NoError(s.t, err)
	_, port, _ := strings.Cut(addrs[0], ":")
	server := exec.CommandContext(s.t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off",
		"-cp", filepath.Join(jars, "*"), "testdata/Rest.java", port, s.t.TempDir())
	server.Stderr = os.Stderr
	require.NoError(s.t, server.Start())
	s.t.Cleanup(func() { _ = server.Wait() }) // It has been killed.
	s.config = iceberg.Config{Catalog: "http://" + addrs[0]}
	require.Eventually(s.t, func() bool {
		_, err := iceberg.OpenCatalog(s.t.Context(), s.config)
		return err == nil
	}, 2*time.Minute, 100*time.Millisecond)
	return s
}

// question is for all readers. Each row of the answer is a JSON array.
type question struct {
	Catalog string   `json:"catalog"`
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	Where   string   `json:"where"`
	want    []string
}

func (s site) question(name, columnNames, where string, want ...string) question {
	return question{cmp.Or(s.config.Catalog, "sqlite:///"+filepath.Join(s.config.Warehouse, "catalog.db")), name, strings.Split(columnNames, ","), where, want}
}

func askReaders(t *testing.T, questions []question) {
	t.Helper()
	requirements, err := os.ReadFile("testdata/requirements.txt")
	require.NoError(t, err)
	python, err := pyenv.With(t.Context(), requirements)
	require.NoError(t, err)
	dir, err := realkafka.MavenJars(t.Context(), "iceberg-spark-"+icebergVersion, icebergJar("spark-runtime-4.1_2.13", ""))
	require.NoError(t, err)
	jars, _ := filepath.Glob(filepath.Join(dir, "*.jar"))
	script, _ := filepath.Abs("testdata/read_tables.py")
	asked, err := json.Marshal(questions)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), python, script, strings.Join(jars, ","), "answers.json")
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = t.TempDir(), bytes.NewReader(asked), 30*time.Second
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+python, "TZ=UTC")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	text, err := os.ReadFile(filepath.Join(cmd.Dir, "answers.json"))
	require.NoError(t, err)
	var answers []map[string][]string
	require.NoError(t, json.Unmarshal(text, &answers))
	for i, q := range questions {
		for _, reader := range []string{"pyiceberg", "polars", "duckdb", "spark"} {
			assert.Equal(t, slices.Sorted(slices.Values(q.want)), answers[i][reader], "%s on %s in %s", reader, q.Table, q.Catalog)
		}
	}
}

func (s site) tableOfEveryType() []question {
	topic := s.Topic(1)
	const schema = `id INT, a TINYINT, b UBIGINT, c UINTEGER, d TIMESTAMP(3), e TIMESTAMP(9), f TIME(3), g VOID, h JSON, i DECIMAL(5,1), j BINARY, k DATE, x FLOAT,
		y BOOLEAN, z TIMESTAMP_NTZ(0), m MAP<STRING, SMALLINT>, l ARRAY<STRUCT<at: TIMESTAMP(3)`
	s.ProduceValues(topic, 0, `{"id":1,"a":-1,"b":18446744073709551615,"c":4294967295,"d":"2024-03-01T12:00:00.001Z","e":"2024-03-01T12:00:00.000001Z","f":"12:00:01.5",
		"h":[1],"i":-1.5,"j":"AQI=","k":"1969-12-31","x":0.5,"y":true,"z":"2024-03-01T12:00:00","m":{"k":7},"l":[{"at":"2024-03-01T12:00:00Z"}]}`)
	flags := []string{"-t", topic, "--value", "json", "--flatten", "--partition-by", "date(d),i,k,y", "--schema"}
	s.run("export", "shop.types", append(flags, schema+">>")...).ends(s.t, 0, "exported 1 row")
	s.ProduceValues(topic, 0, `{"id":4294967296,"i":7,"l":[{"more":"é"}]}`)
	s.run("export", "shop.types", append(flags, strings.Replace(schema, "id INT", "id BIGINT", 1)+", more: STRING>>")...).ends(s.t, 0, "exported 1 row")
	return []question{
		s.question("shop.types", "id,a,b,c,d,e,f,h,i,j,k,x,y,z,m", "id = 1", `[1,-1,"18446744073709551615",4294967295,"2024-03-01T12:00:00.001000",`+
			`"2024-03-01T12:00:00.000001","12:00:01.5","[1]","-1.5","0102","1969-12-31",0.5,true,"2024-03-01T12:00:00",{"k":7}]`),
		s.question("shop.types", "id,l", "", `[1,[{"at":"2024-03-01T12:00:00","more":null}]]`, `[4294967296,[{"at":null,"more":"é"}]]`),
		s.question("shop.types", "id", "i < 0.0", "[1]"),
		s.question("shop.types", "id", "d IS NULL", "[4294967296]"),
	}
}

func TestDebeziumsTableEqualsTheDatabase(t *testing.T) {
	t.Parallel()
	s, database, prefix := newSite(t, testbroker.Real(t)), postgres.Start(t), testbroker.Name()
	database.Run(connect.Script(t, "before.sql"))
	for _, name := range []string{"things", "notes", "limits"} {
		s.CreateTopic(prefix+".public."+name, 3)
	}
	land := func(name string, records int64) {
		topic := prefix + ".public." + name
		require.Eventually(t, func() bool { return s.End(topic, 0)+s.End(topic, 1)+s.End(topic, 2) >= records }, 3*time.Minute, 200*time.Millisecond)
		// The table's numbers will have more places and finer times, which Iceberg cannot change to.
		hint := map[string]string{"things": "price DECIMAL(14,3), local3 TIMESTAMP_NTZ, huge STRING"}[name]
		flags := []string{"-t", topic, "--key", "connect", "--value", "connect", "--cdc", "debezium", "--upsert", "--hint", cmp.Or(hint, "id INT")}
		s.run("export", "shop."+name, flags...).ends(t, 0, "exported")
	}
	connect.StartDebezium(t, s.Addrs(), connect.Debezium(database, prefix, "slot"))
	land("things", 4)
	land("notes", 9)
	land("limits", 2)
	database.Run(connect.Script(t, "changes.sql"))
	land("things", 22)
	land("notes", 16)
	land("limits", 4)

	database.Run(connect.Script(t, "compare.sql"))
	for _, name := range []string{"things", "notes"} {
		connect.AssertSameRows(t, database, name, "*", s.rows("shop."+name))
		s.run("maintain", "shop."+name).ends(t, 0, "compacted")
		connect.AssertSameRows(t, database, name, "*", s.rows("shop."+name))
	}
}
