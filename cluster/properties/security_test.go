package properties_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/properties"
	schemaregistry "github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	ssl       = "security.protocol=SSL\n"
	saslSSL   = "security.protocol=SASL_SSL\n"
	plainJAAS = saslSSL + "sasl.mechanism=PLAIN\nsasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule "
	oauth     = saslSSL + "sasl.mechanism=OAUTHBEARER\n"
	oauthJAAS = oauth + "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
)

func parse(t *testing.T, text string) properties.List {
	t.Helper()
	list, err := properties.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return list
}

func mustConfig(t *testing.T, text string) cluster.Config {
	t.Helper()
	config, err := parse(t, text).Config()
	require.NoError(t, err)
	return config
}

// greeting is the first SASL message, which shows the credentials.
func greeting(t *testing.T, config cluster.Config) string {
	t.Helper()
	_, message, err := config.SASL.Start(t.Context())
	require.NoError(t, err)
	return string(message)
}

func onWindows(t *testing.T, text string) string {
	t.Helper()
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", " \r\n"))
	require.NoError(t, err)
	return saved
}

func write(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}

func TestVendorsFiles(t *testing.T) {
	samples, err := filepath.Abs("testdata")
	require.NoError(t, err)
	pki := testsecure.NewPKI(t)
	t.Chdir(pki.Dir)
	t.Setenv("CA_PASSWORD", testsecure.StorePassword+"\n")
	t.Setenv("JAAS", `org.apache.kafka.common.security.scram.ScramLoginModule required username="alice" password="s3cret";`)

	for name, want := range map[string]struct {
		greeting     string
		roots        *x509.CertPool
		certificates int
		unknown      []string
	}{
		"confluent-java":       {"\x00KEY\x00s3cret+/=", nil, 0, []string{"client.dns.lookup", "session.timeout.ms", "acks"}},
		"confluent-librdkafka": {"\x00KEY\x00s3cret+/=", nil, 0, []string{"session.timeout.ms"}},
		"msk-scram":            {"n,,n=alice,", pki.Roots, 0, nil},
		"strimzi":              {"n,,n=alice,", pki.Roots, 0, nil},
		"aiven":                {"", pki.Roots, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(samples, name+".properties"))
			require.NoError(t, err)
			for _, saved := range []string{string(text), onWindows(t, string(text))} {
				list, config := parse(t, saved), mustConfig(t, saved)
				assert.Equal(t, want.unknown, list.Unknown())
				assert.True(t, want.roots.Equal(config.TLS.RootCAs))
				assert.False(t, config.TLS.InsecureSkipVerify)
				assert.Len(t, config.TLS.Certificates, want.certificates)
				if want.greeting != "" {
					assert.Contains(t, greeting(t, config), want.greeting)
				}
				registry, err := schemaregistry.FromProperties(list)
				require.NoError(t, err)
				for _, printable := range []any{list, config, config.SASL, registry} {
					assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %[1]s", printable), "s3cret")
				}
			}
		})
	}
}

func TestMSKFileNamesThePackageThatItNeeds(t *testing.T) {
	list, err := properties.Load("testdata/msk-iam.properties")
	require.NoError(t, err)
	_, err = list.Config()
	assert.ErrorContains(t, err, `import _ "github.com/karrow-go/karrow/cluster/mskiam"`)
}

func TestPasswordArrivesAsItWasMeant(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PASSWORD", `a"b\c;${env:HOME}`)
	write(t, "secrets.properties", "kafka=from a file\n")
	write(t, "password", "from a folder\n")
	const alice = plainJAAS + `required username="alice" `
	for text, want := range map[string]string{
		alice + `password="a\\"b\\\\c d;e=f";`:                             `a"b\c d;e=f`,
		alice + `password="\\101\\t//x/*y*/" /* why */ ; // more`:          "A\t//x/*y*/",
		alice + "\u00a0password\u00a0=\"a\u00a0b\";":                       "a\u00a0b",
		alice + `password="'a'";`:                                          `'a'`,
		alice + `password=bare serviceName=kafka;`:                         "bare",
		alice + `password="${env:PASSWORD}";`:                              `a"b\c;${env:HOME}`,
		alice + `password="${file:secrets.properties:kafka}";`:             "from a file",
		alice + `password="${dir:.:password}";`:                            "from a folder",
		alice + `password="${no:provider}${HOME}";`:                        "${no:provider}${HOME}",
		alice + "password=\"old\";\nsasl.password=later\\n":                `later\n`,
		"sasl.password=${env:KARROW_UNSET}\n" + alice + `password="last";`: "last",
	} {
		assert.Equal(t, "\x00alice\x00"+want, greeting(t, mustConfig(t, text)), text)
	}
}

func TestPEMAsPeopleKeepIt(t *testing.T) {
	pki := testsecure.NewPKI(t)
	t.Chdir(pki.Dir)
	certificate, key := pki.Text(t, "client.pem"), pki.Text(t, "client.key")
	block, _ := pem.Decode([]byte(key))
	old, err := x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte("s3cret"), x509.PEMCipherAES256) //nolint:staticcheck // such keys exist
	require.NoError(t, err)

	for name, content := range map[string]string{
		"the CA first":    pki.Text(t, "ca.pem") + key + "subject=CN=alice\n" + certificate,
		"Windows":         onWindows(t, key+certificate),
		"one line":        strings.ReplaceAll(key+certificate, "\n", ""),
		"escaped breaks":  strings.ReplaceAll(key+certificate, "\n", `\n`),
		"OpenSSL 1's key": string(pem.EncodeToMemory(old)) + certificate,
	} {
		write(t, "both.pem", content)
		config := mustConfig(t, ssl+"ssl.keystore.type=PEM\nssl.keystore.location=both.pem\nssl.key.password=s3cret")
		assert.Equal(t, pki.Client.Leaf.Raw, config.TLS.Certificates[0].Certificate[0], name)
	}
}

func TestProtocolSaysWhichSettingsCount(t *testing.T) {
	config := mustConfig(t, plainJAAS+"required;\nssl.truststore.location=absent\nsecurity.protocol=PLAINTEXT")
	assert.Equal(t, cluster.Config{}, config)

	config = mustConfig(t, plainJAAS+`required username=a password=b;
sasl.kerberos.service.name=kafka
ssl.provider=
ssl.client.auth=required
security.inter.broker.protocol=SSL
producer.security.protocol=SASL_SSL
ssl.endpoint.identification.algorithm=HTTPS
ssl.enabled.protocols=TLSv1.3`)
	assert.False(t, config.TLS.InsecureSkipVerify)
	assert.EqualValues(t, tls.VersionTLS13, config.TLS.MinVersion)

	config = mustConfig(t, ssl+"ssl.cipher.suites=TLS_AES_256_GCM_SHA384\nenable.ssl.certificate.verification=false")
	assert.True(t, config.TLS.InsecureSkipVerify)
	assert.NoError(t, config.TLS.VerifyConnection(tls.ConnectionState{CipherSuite: tls.TLS_AES_256_GCM_SHA384}))
	assert.ErrorContains(t, config.TLS.VerifyConnection(tls.ConnectionState{CipherSuite: tls.TLS_AES_128_GCM_SHA256}), "ssl.cipher.suites")
}

func TestOAuthInEachDialect(t *testing.T) {
	pki := testsecure.NewPKI(t)
	provider := testsecure.NewProvider(t, pki, 60)
	t.Chdir(pki.Dir)
	fill := strings.NewReplacer("URL", provider.URL, "SECRET", testsecure.ClientSecret).Replace
	for name, text := range map[string]string{
		"Java": oauthJAAS + `clientId="a" clientSecret="SECRET" scope="x y" extension_logicalCluster="c1" ssl.truststore.location="truststore.jks";
sasl.oauthbearer.token.endpoint.url=URL`,
		"Java 4.1": oauthJAAS + `extension_logicalCluster="c1" ssl.truststore.location="ca.pem";
sasl.oauthbearer.token.endpoint.url=URL
sasl.oauthbearer.client.credentials.client.id=a
sasl.oauthbearer.client.credentials.client.secret=SECRET
sasl.oauthbearer.scope=x y`,
		"librdkafka": oauth + `sasl.oauthbearer.method=oidc
sasl.oauthbearer.token.endpoint.url=URL
sasl.oauthbearer.client.id=a
sasl.oauthbearer.client.secret=SECRET
sasl.oauthbearer.scope=x y
sasl.oauthbearer.extensions=logicalCluster=c1
https.ca.location=ca.pem`,
		"Strimzi": oauthJAAS + `oauth.token.endpoint.uri="URL" oauth.client.id="a" oauth.client.secret="SECRET" oauth.scope="x y" \
  oauth.ssl.truststore.location="truststore.p12" oauth.ssl.truststore.password="store-s3cret" oauth.sasl.extension.logicalCluster="c1" ;
sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler`,
	} {
		assert.Regexp(t, "^n,,\x01auth=Bearer eyJ[^\x01]+\x01logicalCluster=c1\x01\x01$", greeting(t, mustConfig(t, fill(text))), name)
		assert.Equal(t, "x y", provider.Form.Swap(nil).Get("scope"), name)
	}

	config := mustConfig(t, oauth+"sasl.oauthbearer.token.endpoint.url=file:token")
	for _, token := range []string{"first", "second"} {
		write(t, "token", token+"\n")
		assert.Contains(t, greeting(t, config), "Bearer "+token+"\x01")
	}
}

func TestSecurityMistakesAreNamed(t *testing.T) {
	pki := testsecure.NewPKI(t)
	t.Chdir(pki.Dir)
	write(t, "cut.jks", pki.Text(t, "truststore.jks")[:99])
	write(t, "cut.p12", pki.Text(t, "truststore.p12")[:99])
	write(t, "text", "s3cret")
	write(t, "huge", strings.Repeat(" ", 1<<20+1))
	const trust, own = ssl + "ssl.truststore.location=", ssl + "ssl.keystore.location="

	for _, tc := range [][2]string{
		{"security.protocol=TLS", `"TLS" is not supported`},
		{"security.protocol=SASL_SSL sasl.password=s3cret", `"SASL_SSL..." is not supported`},
		{"KAFKA_SECURITY_PROTOCOL=SSL", "must be just security.protocol"},
		{"sasl.password=s3cret", "set security.protocol too"},
		{"security.protocol=", "security.protocol: it is empty"},
		{"security.inter.broker.protocol=SSL", "unsupported security settings"},
		{"client.id=app sasl.password=s3cret", "client.id: the value runs into another setting"},
		{"request.timeout.ms=100\\\nsasl.password=s3cret", "request.timeout.ms: the value runs into another setting"},
		{ssl + "ssl.crl.location=a\nsecurity.providers=b", "unsupported security settings: ssl.crl.location, security.providers"},
		{ssl + "ssl.truststore.locaton=ca.pem", "unsupported security settings: ssl.truststore.locaton"},
		{ssl + "ssl.keystore.type=PKCS11", `"PKCS11" is not supported`},
		{ssl + "ssl.enabled.protocols=TLSv1", "only TLSv1.2 and TLSv1.3"},
		{ssl + "ssl.cipher.suites=HIGH:!aNULL", "Java's names"},
		{ssl + `ssl.endpoint.identification.algorithm=""`, "remove the quotes"},

		{trust + "absent.jks", "absent.jks"},
		{trust + `C:\certs\trust.jks`, `write a path's \ as \\ or /`},
		{trust + "cut.jks", "damaged"},
		{trust + "cut.p12", "cannot be read as a PKCS#12"},
		{trust + "text", "not PEM, PKCS#12 or JKS"},
		{trust + "huge", "more than"},
		{trust + "client.key", "no certificate"},
		{trust + "truststore.p12", "password is wrong or missing"},
		{trust + "truststore.jks\nssl.truststore.password=wrong-s3cret", "store's password is wrong"},
		{own + "keystore.jks\nssl.keystore.password=store-s3cret", "ssl.key.password"},
		{own + "truststore.jks", "no private key"},
		{ssl + "ssl.key.location=client.key", "its certificate is missing"},
		{ssl + "ssl.certificate.location=client.pem", "its private key is missing"},
		{ssl + "ssl.certificate.location=ca.pem\nssl.key.location=client.key", "does not belong"},
		{ssl + "ssl.certificate.location=client.pem\nssl.key.location=client-encrypted.key\nssl.key.password=wrong-s3cret", "ssl.key.password"},
		{ssl + "ssl.certificate.location=client.pem\nssl.key.location=-----BEGIN PRIVATE KEY----- s3cret", "path, not its content"},
		{ssl + "ssl.truststore.certificates=" + pki.Text(t, "ca.pem"), `must end in \`},

		{saslSSL + "sasl.mechanism=GSSAPI", `add import _ "github.com/karrow-go/karrow/cluster/kerberos"`},
		{saslSSL + "sasl.mechanism=PLAIN\nsasl.username=a", "needs a user name and a password"},
		{saslSSL + "sasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=\"s3cret\"", "sasl.password: remove the quotes"},
		{saslSSL + "sasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=s3cret\xe9", "save the file as UTF-8"},
		{plainJAAS + `username="a" password="s3cret";`, `and "required"`},
		{plainJAAS + "required\nusername=\"a\" password=\"s3cret\";", `must end in \`},
		{plainJAAS + `required username="a" password="a\"s3cret";`, `write a value's " as \\"`},
		{plainJAAS + `required username=“a” password=“s3cret”;`, "straight quotes"},
		{plainJAAS + `required username="a" password="s3cret" tokenauth=true;`, "unsupported security settings: tokenauth"},
		{plainJAAS + `required username="a" password="${env:KARROW_UNSET}";`, "KARROW_UNSET is not set"},
		{"config.providers=vault\n" + plainJAAS + `required username="a" password="${vault:a:b}";`, "${vault:a:b}: its provider"},
		{"config.providers.env.param.allowlist.pattern=A\nclient.id=${env:PATH}", "config.providers.env.param.allowlist.pattern"},
		{plainJAAS + "required username=a password=s3cret;\nsasl.login.callback.handler.class=com.example.Login", "cannot run the Java class com.example.Login"},
		{plainJAAS + "required username=a password=s3cret;\nsasl.mechanism=OAUTHBEARER", "PlainLoginModule is not supported with OAUTHBEARER"},
		{oauthJAAS + `clientId="a" clientSecret="s3cret";`, "sasl.oauthbearer.token.endpoint.url"},
		{oauthJAAS + `oauth.token.endpoint.uri="https://idp.example.test";`, "client ID and a client secret"},
	} {
		_, err := configOf(tc[0])
		if assert.ErrorContains(t, err, tc[1], tc[0]) {
			assert.ErrorIs(t, err, offsetrange.ErrInvalid)
			assert.NotContains(t, err.Error(), "s3cret")
		}
	}
}

func TestStraySecretIsNotQuoted(t *testing.T) {
	assert.Equal(t, []string{"(a line without a value)", "group.id"}, parse(t, "sasl.password=\ns3cret\ns3cret+/==\ngroup.id=").Unknown())
	for _, pair := range []string{"sasl.password:s3cret", "sasl.password:s3cret==", "sasl.password s3cret=="} {
		_, err := properties.ParsePair(pair)
		assert.EqualError(t, err, `"sasl.password..." is not key=value`)
	}

	list := parse(t, "session.timeout.ms=1 sasl.password=s3cret\nclient.id=a sasl.password=s3cret\nbootstrap.servers=me:s3cret@a")
	_, _, err := group.FromProperties(list)
	require.Error(t, err)
	assert.NotContains(t, fmt.Sprint(list, err), "s3cret")
}

func TestMembershipResolvesReferences(t *testing.T) {
	t.Setenv("POD", "reader-0")
	member, _, err := group.FromProperties(parse(t, "group.instance.id=${env:POD}"))
	require.NoError(t, err)
	assert.Equal(t, "reader-0", member.InstanceID)
}

func TestRegistrySettings(t *testing.T) {
	const url = "schema.registry.url=https://registry.example.test\n"
	for text, want := range map[string]string{
		"basic.auth.user.info=a:b:c": "a b:c",
		"schema.registry.basic.auth.credentials.source=USER_INFO\nschema.registry.basic.auth.user.info=a:b": "a b",
		"basic.auth.credentials.source=SASL_INHERIT\n" + plainJAAS + `required username="a" password="b";`:  "a b",
		"basic.auth.credentials.source=URL\nbasic.auth.user.info=a:b":                                       " ",
	} {
		list := parse(t, url+text)
		registry, err := schemaregistry.FromProperties(list)
		require.NoError(t, err)
		assert.Equal(t, want, registry.Username+" "+registry.Password, text)
		assert.Nil(t, registry.TLS)
		assert.Empty(t, list.Unknown())
	}

	for text, want := range map[string]string{
		"basic.auth.user.info=s3cret":                 "must be user:password",
		"bearer.auth.credentials.source=CUSTOM":       `"CUSTOM" is not supported`,
		"bearer.auth.credentials.source=STATIC_TOKEN": "bearer.auth.token",
		"bearer.auth.credentials.source=OAUTHBEARER":  "bearer.auth.issuer.endpoint.url",
		"schema.registry.ssl.provider=BC":             "unsupported security settings: schema.registry.ssl.provider",
	} {
		list := parse(t, url+text)
		_, err := schemaregistry.FromProperties(list)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
		_, err = list.Config()
		assert.NoError(t, err, "a program that needs no registry is not stopped")
	}
}

func TestRegistryInheritsKafkasTokens(t *testing.T) {
	registry, err := schemaregistry.FromProperties(parse(t, oauthJAAS+`oauth.access.token="abc";`+"\nbearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT"))
	require.NoError(t, err)
	token, err := registry.Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "abc", token)
}

func TestProvidersReadOnlyWhatTheyAreAllowed(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("APP_ID", "inside")
	t.Setenv("NOT_APP_ID", "outside")
	require.NoError(t, os.Mkdir("open", 0o700))
	write(t, "open/id", "inside")
	write(t, "open/list", "id=inside")
	write(t, "opened", "id=outside")
	const limited = `config.providers.env.param.allowlist.pattern=APP_.*
config.providers.file.param.allowed.paths=other,open
config.providers.dir.param.allowed.paths=open
client.id=`
	for _, reference := range []string{"${env:APP_ID}", "${file:open/list:id}", "${dir:open:id}"} {
		assert.Equal(t, "inside", mustConfig(t, limited+reference).ClientID)
	}
	for _, reference := range []string{"${env:NOT_APP_ID}", "${file:opened:id}", "${file:open/../opened:id}", "${dir:open:../opened}"} {
		_, err := configOf(limited + reference)
		assert.ErrorContains(t, err, "does not allow", reference)
	}
	_, err := configOf("config.providers.env.param.other=a\nclient.id=${env:APP_ID}")
	assert.ErrorContains(t, err, "unsupported security settings: config.providers.env.param.other")
}

func TestCopyOfJavasOwnTrustStore(t *testing.T) {
	t.Chdir(t.TempDir())
	trusted := testsecure.NewPKI(t).Server.Leaf
	store, err := pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{trusted}, "")
	require.NoError(t, err)
	write(t, "cacerts", string(store))
	want := x509.NewCertPool()
	want.AddCert(trusted)
	for _, password := range []string{"", "changeit"} {
		assert.True(t, want.Equal(mustConfig(t, ssl+"ssl.truststore.location=cacerts\nssl.truststore.password="+password).TLS.RootCAs))
	}
}

func TestRegistrysIssuerIsReachedWithTheRegistrysTLS(t *testing.T) {
	pki := testsecure.NewPKI(t)
	registry, err := schemaregistry.FromProperties(parse(t, fmt.Sprintf(`bearer.auth.credentials.source=OAUTHBEARER
bearer.auth.issuer.endpoint.url=%s
bearer.auth.client.id=a
bearer.auth.client.secret=%s
schema.registry.ssl.truststore.location=%s/ca.pem`, testsecure.NewProvider(t, pki, 60).URL, testsecure.ClientSecret, pki.Dir)))
	require.NoError(t, err)
	token, err := registry.Token(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, token)
}
