package houserules_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/karrow-go/karrow/"
	root   = "../../.."
)

// layers is the order of docs/architecture.md. A sub-package that is not named is in its parent's layer.
var layers = []string{
	"internal/base", "offsetrange", "tracing", "cluster", "internal/kafka", "cluster/properties", "consumerpool", "converter",
	"internal/pipeline/drift", "internal/pipeline/take", "internal/pipeline/where", "internal/pipeline/stages",
	"reader", "internal/pipeline", "group", "internal/follow", "batch", "internal/lake", "export",
	"metrics", "karrowtest", "internal/cli", "cmd", "examples", "internal/testkit", "internal/tools",
}

func layerOf(name string) int {
	for name = strings.TrimPrefix(name, module); name != "."; name = path.Dir(name) {
		if layer := slices.Index(layers, name); layer >= 0 {
			return layer
		}
	}
	return -1
}

// list gives a field of `go list` for each package, by its path within the module.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	cmd.Dir = root
	output, err := cmd.Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return packages
}

func TestEachPackageImportsOnlyThoseAboveIt(t *testing.T) {
	for name, dependencies := range list(t, "Deps") {
		require.NotEqual(t, -1, layerOf(name), "%s has no place in the order", name)
		for _, dependency := range dependencies {
			if strings.HasPrefix(dependency, module) {
				assert.LessOrEqual(t, layerOf(dependency), layerOf(name), "%s depends on %s", name, dependency)
			}
		}
	}
}

func TestHeavyDependenciesStayInTheirPackages(t *testing.T) {
	packages := list(t, "Deps")
	for heavy, allowed := range map[string][]string{
		"github.com/aws/":                    {"export/s3", "cluster/mskiam", "converter/registry/glue"},
		"github.com/jcmturner/":              {"cluster/kerberos"},
		"github.com/prometheus/":             {"metrics"},
		"github.com/bufbuild/protocompile":   {"converter/fromproto", "converter/registry", "converter/registry/glue", "karrowtest"},
		"github.com/twmb/franz-go/pkg/kfake": {"karrowtest"},
		module + "internal/lake/parquetfile": {"export", "export/s3"},
	} {
		isHeavy := func(dependency string) bool { return strings.HasPrefix(dependency, heavy) }
		assert.True(t, slices.ContainsFunc(packages["cmd/karrow"], isHeavy), "the command no longer links %s: is the rule out of date?", heavy)
		for name, dependencies := range packages {
			isLibrary := !strings.Contains(name, "internal/") && layerOf(name) < layerOf("cmd")
			if isLibrary && !slices.Contains(allowed, name) {
				assert.False(t, slices.ContainsFunc(dependencies, isHeavy), "%s links %s", name, heavy)
			}
		}
	}
}

func TestBatchLinksNoHeavyRPCFramework(t *testing.T) {
	assert.NotContains(t, list(t, "Deps")["batch"], "google.golang.org/grpc")
}

// These cannot share a program with their namesakes in later versions of Arrow.
func TestTheProductLinksNeitherArrowsParquetNorFlight(t *testing.T) {
	for _, clashing := range []string{"parquet", "arrow/flight"} {
		assert.NotContains(t, list(t, "Deps")["cmd/karrow"], "github.com/apache/arrow/go/v17/"+clashing)
	}
}

func TestTheProductIsPureGo(t *testing.T) {
	for name, files := range list(t, "CgoFiles") {
		assert.Empty(t, files, name)
	}
	assert.NotContains(t, list(t, "Deps")["cmd/karrow"], "github.com/apache/arrow/go/v17/arrow/cdata")
}

func TestTheCommandUsesOnlyThePublicAPI(t *testing.T) {
	// These read and write files, and know nothing of Kafka.
	allowed := []string{module + "internal/lake/parquetfile"}
	for _, name := range []string{"durable", "fieldpath", "interrupt", "isotime", "jsontext", "shellword", "textfile"} {
		allowed = append(allowed, module+"internal/base/"+name)
	}
	dependencies := list(t, "Deps")
	for _, helper := range allowed {
		for _, dependency := range dependencies[strings.TrimPrefix(helper, module)] {
			assert.False(t, strings.HasPrefix(dependency, module) && !strings.Contains(dependency, "/internal/"), "%s depends on %s", helper, dependency)
		}
	}
	for name, imports := range list(t, "Imports") {
		if layerOf(name) < layerOf("internal/cli") || layerOf(name) > layerOf("examples") {
			continue
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, module+"internal/") && layerOf(imported) != layerOf("internal/cli") {
				assert.Contains(t, allowed, imported, name)
			}
		}
	}
}
