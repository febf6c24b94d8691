package mskiam_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/cluster/mskiam"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testsecure"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeAWS gives the SDK static keys and an STS on loopback, and nothing of the
// machine's own. It returns a function that lists the requests to STS.
func fakeAWS(t *testing.T) (assumed func() []url.Values) {
	t.Helper()
	var mu sync.Mutex
	var requests []url.Values
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseForm())
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.PostForm)
		w.Header().Set("Connection", "close")
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE%d</AccessKeyId><SecretAccessKey>s3cret</SecretAccessKey>`+
			`<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			len(requests), time.Now().Add(time.Second).UTC().Format(time.RFC3339Nano))
	}))
	t.Cleanup(sts.Close)

	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	profiles := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(profiles, []byte("[reports]\naws_access_key_id=PROFILE\naws_secret_access_key=s3cret\n"), 0o600))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": sts.URL,
		"AWS_CONFIG_FILE": profiles + ".absent", "AWS_SHARED_CREDENTIALS_FILE": profiles,
		"AWS_ACCESS_KEY_ID": "ENVIRONMENT", "AWS_SECRET_ACCESS_KEY": "s3cret",
	} {
		t.Setenv(name, value)
	}
	return func() []url.Values {
		mu.Lock()
		defer mu.Unlock()
		return requests
	}
}

// signedBy gives the access key and the region of a token, which is a presigned URL.
func signedBy(t *testing.T, token string) (key, region string) {
	t.Helper()
	text, err := base64.RawURLEncoding.DecodeString(token)
	assert.NoError(t, err)
	_, rawQuery, _ := strings.Cut(string(text), "?")
	query, err := url.ParseQuery(rawQuery)
	assert.NoError(t, err)
	assert.Equal(t, "kafka-cluster:Connect", query.Get("Action"))
	assert.NotEmpty(t, query.Get("X-Amz-Signature"))
	assert.NotContains(t, string(text), "s3cret")
	scope := strings.Split(query.Get("X-Amz-Credential")+"//", "/")
	return scope[0], scope[2]
}

// sign makes the first message for a host, without connecting to it.
func sign(t *testing.T, mechanism sasl.Mechanism, host string) (string, error) {
	t.Helper()
	_, message, err := mechanism.Start(sasl.WithMetadata(t.Context(), &sasl.Metadata{Host: host}))
	if err != nil {
		return "", err
	}
	key, region := signedBy(t, strings.Trim(strings.TrimPrefix(string(message), "n,,\x01auth=Bearer "), "\x01"))
	return key + " " + region, nil
}

func fromFile(t *testing.T, more ...properties.Property) sasl.Mechanism {
	t.Helper()
	list, err := properties.Load("../properties/testdata/msk-iam.properties")
	require.NoError(t, err)
	config, err := append(list, more...).Config()
	require.NoError(t, err)
	require.NotNil(t, config.TLS)
	return config.SASL
}

func jaas(options string) properties.Property {
	return properties.Property{Key: "sasl.jaas.config", Value: "software.amazon.msk.auth.iam.IAMLoginModule required " + options + ";"}
}

func TestMSKFiles(t *testing.T) {
	fakeAWS(t)
	const host = "b-1.orders.abc123.c2.kafka.eu-west-1.example.test"
	asOAuth := []properties.Property{
		{Key: "sasl.mechanism", Value: "OAUTHBEARER"},
		{Key: "sasl.jaas.config", Value: `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required awsProfileName="reports";`},
		{Key: "sasl.login.callback.handler.class", Value: "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"},
	}
	for _, tc := range []struct {
		mechanism  sasl.Mechanism
		host, want string
	}{
		{fromFile(t), host, "ENVIRONMENT eu-west-1"},
		{fromFile(t), "boot-abc.c1.kafka-serverless.us-gov-east-1.example.test", "ENVIRONMENT us-gov-east-1"},
		{fromFile(t, jaas(`awsProfileName="reports" awsDebugCreds=true`)), host, "PROFILE eu-west-1"},
		{fromFile(t, asOAuth...), host, "PROFILE eu-west-1"},
	} {
		signed, err := sign(t, tc.mechanism, tc.host)
		require.NoError(t, err)
		assert.Equal(t, tc.want, signed)
	}

	_, err := sign(t, fromFile(t), "kafka.example.test")
	assert.ErrorContains(t, err, "set AWS_REGION")
	t.Setenv("AWS_REGION", "ap-south-1")
	signed, err := sign(t, fromFile(t), "kafka.example.test")
	require.NoError(t, err)
	assert.Equal(t, "ENVIRONMENT ap-south-1", signed)
}

func TestRoleIsAssumedAgainUnderTheSameName(t *testing.T) {
	assumed := fakeAWS(t)
	t.Setenv("AWS_REGION", "eu-west-1")
	mechanism := fromFile(t, jaas(`awsRoleArn="arn:aws:iam::111122223333:role/reader" awsRoleExternalId="outside"`))
	for _, want := range []string{"ROLE1 eu-west-1", "ROLE2 eu-west-1"} {
		require.Eventually(t, func() bool {
			signed, err := sign(t, mechanism, "")
			return assert.NoError(t, err) && signed == want
		}, time.Minute, 20*time.Millisecond)
	}
	require.Len(t, assumed(), 2)
	for _, request := range assumed() {
		assert.Equal(t, "karrow", request.Get("RoleSessionName"))
		assert.Equal(t, "outside", request.Get("ExternalId"))
		assert.Equal(t, "arn:aws:iam::111122223333:role/reader", request.Get("RoleArn"))
	}
}

// Each set of keys is another principal, which the gate would refuse on an old connection.
func TestStreamOutlastsRotatingCredentials(t *testing.T) {
	fakeAWS(t)
	const lifetime = 400 * time.Millisecond
	var expiries sync.Map
	var issued atomic.Int32
	config := mskiam.Config{Region: "eu-west-1", Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		keys := aws.Credentials{AccessKeyID: strconv.Itoa(int(issued.Add(1))), SecretAccessKey: "s3cret", CanExpire: true, Expires: time.Now().Add(lifetime)}
		expiries.Store(keys.AccessKeyID, keys.Expires)
		return keys, nil
	})}
	mechanism, err := mskiam.New(config)
	require.NoError(t, err)

	broker := testbroker.Fake(t)
	gate := testsecure.NewGate(t, broker.Addrs()[0], func(token string, _ []string) (time.Duration, error) {
		key, _ := signedBy(t, token)
		expiry, _ := expiries.Load(key)
		if left := time.Until(expiry.(time.Time)); key == "1" || key != "3" && left > time.Millisecond {
			return max(left, 50*time.Millisecond), nil
		}
		return 0, errors.New("access denied")
	})

	stats := testsecure.Follow(t, broker.Broker, broker.Topic(1), gate.Route(cluster.Config{SASL: mechanism}), func() bool { return issued.Load() >= 5 })

	t.Logf("%d sessions, %d late requests, %+v", gate.Sessions.Load(), gate.Late.Load(), stats)
	assert.Less(t, gate.Late.Load(), gate.Sessions.Load()/2, "sessions are replaced before they end, unless the machine stalls")
}

func TestKeysAreReadAgainFromTheirFile(t *testing.T) {
	fakeAWS(t)
	mechanism, err := mskiam.New(mskiam.Config{Region: "eu-west-1", Profile: "reports"})
	require.NoError(t, err)
	session, _, err := mechanism.Start(t.Context())
	require.NoError(t, err)

	renewed := []byte("[reports]\naws_access_key_id=RENEWED\naws_secret_access_key=s3cret\n")
	require.NoError(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), renewed, 0o600))
	_, _, err = session.Next(t.Context(), []byte("the keys have expired"))
	require.Error(t, err)

	signed, err := sign(t, mechanism, "")
	require.NoError(t, err)
	assert.Equal(t, "RENEWED eu-west-1", signed)
}
