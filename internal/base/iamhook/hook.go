// Package iamhook lets package properties use package mskiam without importing
// it, so that only programs that want the AWS SDK link it.
package iamhook

import "github.com/segmentio/kafka-go/sasl"

// New is nil unless package mskiam is linked. It asks for each option that it knows
// of a JAAS line for AWS's login module, by its name in lower case.
var New func(option func(name string) string) (sasl.Mechanism, error)
