// Package pyenv gives tests and benchmarks a Python with the packages pinned in
// requirements.txt. It needs python3, version 3.11 or later, with its venv module.
//
// The first use on a machine downloads about 600 MB, so a test must first make
// sure that it runs against Apache Kafka, as [Command] does.
package pyenv

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/toolcache"
)

//go:embed requirements.txt
var requirements []byte

// Python returns the interpreter's path. The first call makes its virtual
// environment in the user's cache folder, while other callers wait.
func Python(ctx context.Context) (string, error) { return With(ctx, requirements) }

// With is [Python] for other requirements.
func With(ctx context.Context, requirements []byte) (string, error) {
	venv, err := toolcache.Install(ctx, fmt.Sprintf("python-%.6x", sha256.Sum256(requirements)), func(venv string) error {
		if err := install(ctx, venv, requirements); err != nil {
			return fmt.Errorf("set up Python in %s: %w", venv, err)
		}
		return nil
	})
	return interpreterIn(venv), err
}

func interpreterIn(venv string) string { return filepath.Join(venv, "bin", "python") }

func install(ctx context.Context, venv string, requirements []byte) error {
	if err := run(ctx, "python3", "-m", "venv", "--clear", venv); err != nil {
		return err
	}
	list := filepath.Join(venv, "requirements.txt")
	if err := os.WriteFile(list, requirements, 0o600); err != nil {
		return err
	}
	return run(ctx, interpreterIn(venv), "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", list)
}

func run(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// Command prepares a run of Python that ends with the test. It skips the test
// unless the tests are running against Apache Kafka.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if os.Getenv(realkafka.BrokersEnv) == "" {
		t.Skip("needs Python's packages: run make interop")
	}
	python, err := Python(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(t.Context(), python, args...)
}

var pysparkPin = regexp.MustCompile(`(?m)^pyspark==(\S+)`)

// SparkKafkaJars returns the jars of the Kafka connector that suits the pinned
// pyspark, for spark.jars. The first call on a machine fetches them with Maven.
func SparkKafkaJars(ctx context.Context) ([]string, error) {
	pin := pysparkPin.FindSubmatch(requirements)
	if pin == nil {
		return nil, errors.New("requirements.txt does not pin pyspark")
	}
	// The excluded ones come with pyspark.
	dir, err := realkafka.MavenJars(ctx, "spark-kafka-"+string(pin[1]), fmt.Sprintf(`<dependency>
	  <groupId>org.apache.spark</groupId><artifactId>spark-sql-kafka-0-10_2.13</artifactId><version>%s</version>
	  <exclusions>
	    <exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion>
	    <exclusion><groupId>org.scala-lang.modules</groupId><artifactId>*</artifactId></exclusion>
	    <exclusion><groupId>org.slf4j</groupId><artifactId>*</artifactId></exclusion>
	  </exclusions>
	</dependency>`, pin[1]))
	if err != nil {
		return nil, err
	}
	return filepath.Glob(filepath.Join(dir, "*.jar"))
}
