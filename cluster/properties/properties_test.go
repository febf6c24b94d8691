package properties_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/offsetrange"
)

const sample = `bootstrap.servers = a:9092, \
    b\:9093
# The nightly report.
client.id: nightly
isolation.level=READ_UNCOMMITTED
security.protocol=plaintext
connections.max.idle.ms=1000
socket.connection.setup.timeout.ms=2000
socket.timeout.ms=3000
kafka.default.api.timeout.ms=4000
group.id=${never.expanded}
`

func configOf(text string) (cluster.Config, error) {
	list, err := properties.Parse(strings.NewReader(text))
	if err != nil {
		return cluster.Config{}, err
	}
	return list.Config()
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":           sample,
		"CRLF":            windows,
		"BOM":             "\ufeff" + sample,
		"UTF-16":          utf16,
		"blanks":          strings.ReplaceAll(sample, "000\n", "000 \t\n\n  "),
		"no last newline": strings.TrimSpace(sample),
		"Latin-1 comment": "# caf\xe9\n" + sample,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "client.properties")
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))

			list, err := properties.Load(path)
			require.NoError(t, err)
			config, err := list.Config()
			require.NoError(t, err)

			assert.Equal(t, cluster.Config{
				Brokers: []string{"a:9092", "b:9093"}, ClientID: "nightly", Isolation: cluster.ReadUncommitted,
				IdleTimeout: time.Second, DialTimeout: 2 * time.Second, RequestTimeout: 3 * time.Second, RetryTimeout: 4 * time.Second,
			}, config)
			assert.Equal(t, []string{"group.id"}, list.Unknown())
		})
	}
}

func TestLaterSettingWinsUnderAnyName(t *testing.T) {
	config, err := properties.List{
		{Key: "bootstrap.servers", Value: "old"}, {Key: "security.protocol", Value: "SSL"},
		{Key: "metadata.broker.list", Value: "new"}, {Key: "Security.Protocol", Value: "PLAINTEXT"},
	}.Config()
	require.NoError(t, err)
	assert.Equal(t, []string{"new"}, config.Brokers)
}

func TestIdleConnectionsCanBeKept(t *testing.T) {
	for _, never := range []string{"-1", "0", "9223372036854775807"} {
		config, err := configOf("connections.max.idle.ms=" + never)
		require.NoError(t, err)
		assert.Greater(t, config.IdleTimeout, 10*365*24*time.Hour)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"sasl.password=hunter2\nsecurity.protocol=SASL_SSL": "sasl.mechanism: it must be set",
		"ssl.key.password=hunter2":                          "ssl.key.password: set security.protocol too",
		"enable.ssl.certificate.verification=true":          "enable.ssl.certificate.verification",
		"consumer.security.protocol=SSL":                    "consumer.security.protocol: the key must be just security.protocol",
		"bootstrap.servers=a:1,SASL_SSL://b:2":              "and not SASL_SSL",
		"request.timeout.ms=30s":                            `request.timeout.ms: "30s"`,
		`security.protocol="PLAINTEXT"`:                     "security.protocol: remove the quotes",
		"request.timeout.ms=0":                              "positive",
		"isolation.level=serializable":                      `"serializable"`,
		`client.id=my\tapp`:                                 `client.id: client ID "my\tapp"`,
		"a=1\nb=\\u12":                                      "Line 2",
		"a\x00=\x001\x00":                                   "NUL",
		strings.Repeat("#", 1<<20+1):                        "at most",
	} {
		_, err := configOf(text)
		require.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.NotContains(t, err.Error(), "hunter2")
	}

	_, err := properties.Load(filepath.Join(t.TempDir(), "absent"))
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestParsePair(t *testing.T) {
	p, err := properties.ParsePair(` a.b = c=\d `)
	require.NoError(t, err)
	assert.Equal(t, properties.Property{Key: "a.b", Value: `c=\d`}, p)

	for _, text := range []string{"a.b", "=c"} {
		_, err := properties.ParsePair(text)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
	}
}
