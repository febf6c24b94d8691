// Package glue connects to AWS Glue's schema registry. It is apart from package
// registry so that only its users link the AWS SDK.
package glue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

var regionInHost = regexp.MustCompile(`\bglue(?:-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.`)

// New returns a client whose requests are signed. It does not connect yet.
//
// Credentials and the region are found as by AWS's own tools, and so is the endpoint if
// settings has no URL. A region in the URL's host comes first.
func New(ctx context.Context, settings registry.Config) (*registry.Client, error) {
	found, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, invalid.Errorf("the settings for AWS: %w", err)
	}
	settings.URL = cmp.Or(settings.URL, os.Getenv("AWS_ENDPOINT_URL_GLUE"))
	if settings.URL == "" && found.BaseEndpoint != nil {
		settings.URL = *found.BaseEndpoint
	}
	region := found.Region
	switch named := regionInHost.FindStringSubmatch(settings.URL); {
	case named != nil:
		region = named[1]
	case settings.URL != "":
		region = cmp.Or(region, "us-east-1")
	case region == "":
		return nil, invalid.Errorf("no region is given for Glue: set AWS_REGION, or give the registry's URL")
	case strings.HasPrefix(region, "cn-"):
		settings.URL = "https://glue." + region + ".amazonaws.com.cn"
	default:
		settings.URL = "https://glue." + region + ".amazonaws.com"
	}
	if !strings.Contains(settings.URL, "://") && strings.Contains(settings.URL, ".amazonaws.") {
		settings.URL = "https://" + settings.URL
	}

	signer := v4.NewSigner()
	settings.Sign = func(request *http.Request, body []byte) error {
		credentials, err := found.Credentials.Retrieve(request.Context())
		if err != nil {
			return err
		}
		digest := sha256.Sum256(body)
		return signer.SignHTTP(request.Context(), credentials, request, hex.EncodeToString(digest[:]), "glue", region, time.Now())
	}
	client, err := registry.New(settings)
	if err != nil {
		return nil, err
	}
	return client.As(registry.Glue), nil
}
