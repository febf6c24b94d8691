// Package iamhook lets package properties use package mskiam without importing
// it, so that only programs that want the AWS SDK link it.
package iamhook

import "github.com/segmentio/kafka-go/sasl"

// Options is the options of a JAAS line for AWS's login module.
type Options struct {
	Profile, RoleARN, RoleSessionName, ExternalID, STSRegion string
	AccessKeyID, SecretAccessKey, SessionToken               string
}

// New is nil unless package mskiam is linked.
var New func(Options) (sasl.Mechanism, error)
