package realkafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/karrow-go/karrow/internal/testkit/toolcache"
)

// VersionEnv names the environment variable that chooses the Kafka version.
const VersionEnv = "KARROW_KAFKA_VERSION"

const defaultVersion = "4.4.0"

var versionSyntax = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

const pomTemplate = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>karrow</groupId>
  <artifactId>jars</artifactId>
  <version>1</version>
  <dependencies>%s</dependencies>
</project>
`

const brokerDependencies = `
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
`

// Version returns the Kafka version that this package runs.
func Version() string { return cmp.Or(os.Getenv(VersionEnv), defaultVersion) }

// Classpath returns a Java class path that holds the broker, its clients and
// its tools. The first call on a machine fetches them with Maven into the
// user's cache folder.
func Classpath(ctx context.Context) (string, error) {
	version := Version()
	if !versionSyntax.MatchString(version) {
		return "", fmt.Errorf("%s is %q, want a version such as %s", VersionEnv, version, defaultVersion)
	}
	jars, err := MavenJars(ctx, "kafka-"+version, fmt.Sprintf(brokerDependencies, version))
	if err != nil {
		return "", err
	}
	return filepath.Join(jars, "*"), nil
}

// MavenJars returns the folder of that name in the user's cache, which it
// fills on first use with the jars of a POM's dependency elements.
func MavenJars(ctx context.Context, name, dependencies string) (string, error) {
	jars, err := toolcache.Path(name)
	if err != nil {
		return "", err
	}
	if !exists(jars) {
		if err := fetchJars(ctx, dependencies, jars); err != nil {
			return "", fmt.Errorf("fetch %s: %w", name, err)
		}
	}
	return jars, nil
}

// fetchJars fills a scratch folder and renames it, so that neither an
// interrupted nor a concurrent download leaves half a class path.
func fetchJars(ctx context.Context, dependencies, dest string) error {
	if err := os.MkdirAll(filepath.Dir(dest), 0o750); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dest), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	if err := os.WriteFile(filepath.Join(scratch, "pom.xml"), fmt.Appendf(nil, pomTemplate, dependencies), 0o600); err != nil {
		return err
	}
	jars := filepath.Join(scratch, "jars")
	mvn := exec.CommandContext(ctx, "mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory="+jars,
		// Kafka 3 brings a second logging binding, which would silence the broker.
		"-DexcludeArtifactIds=slf4j-reload4j,log4j-slf4j-impl")
	mvn.Dir = scratch
	if err := run(mvn); err != nil {
		return err
	}
	if err := os.Rename(jars, dest); err != nil && !exists(dest) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
