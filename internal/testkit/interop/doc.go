// Package interop holds the tests that compare karrow with other programs. They
// need Apache Kafka and Python, and so run only under `make interop`.
package interop
