package karrowtest

import (
	"encoding/binary"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/karrow-go/karrow/converter/registry"
)

// Registry is a Schema Registry with Confluent's API.
type Registry struct {
	t       testing.TB
	schemas *srfake.Registry
	network kfake.VirtualNetwork
}

const registryAddress = "localhost:8081"

// NewRegistry starts an empty registry, on a network in memory.
func NewRegistry(t testing.TB) *Registry {
	t.Helper()
	r := &Registry{t: t, schemas: srfake.NewRegistry()}
	listener, err := r.network.Listen("tcp", registryAddress)
	must(t, "starting a registry", err)
	server := &http.Server{Handler: r.schemas.Handler()}
	go server.Serve(listener) //nolint:errcheck // It ends only when it is closed.
	t.Cleanup(func() { server.Close() })
	return r
}

// Config is how karrow reaches the registry.
func (r *Registry) Config() registry.Config {
	return registry.Config{URL: "http://" + registryAddress, Dial: r.network.DialContext}
}

// Client makes a client of the registry, which gives decoders.
func (r *Registry) Client() *registry.Client {
	r.t.Helper()
	client, err := registry.New(r.Config())
	must(r.t, "making a registry's client", err)
	return client
}

// Schema is a registered schema.
type Schema struct {
	ID         int
	isProtobuf bool
}

// Avro registers a version of a subject.
func (r *Registry) Avro(subject, schema string) Schema {
	r.t.Helper()
	return r.register(subject, schema, sr.TypeAvro)
}

// Protobuf registers a .proto file as a version of a subject.
func (r *Registry) Protobuf(subject, schema string) Schema {
	r.t.Helper()
	return r.register(subject, schema, sr.TypeProtobuf)
}

// JSON registers a JSON Schema as a version of a subject.
func (r *Registry) JSON(subject, schema string) Schema {
	r.t.Helper()
	return r.register(subject, schema, sr.TypeJSON)
}

func (r *Registry) register(subject, text string, kind sr.SchemaType) Schema {
	r.t.Helper()
	id, _, err := r.schemas.RegisterSchema(subject, sr.Schema{Schema: text, Type: kind})
	must(r.t, "registering a version of "+subject, err)
	return Schema{id, kind == sr.TypeProtobuf}
}

// Frame puts the schema's ID before an encoded value, as a serializer does. A Protobuf
// value is of the file's first message.
func (s Schema) Frame(encoded []byte) []byte {
	framed := binary.BigEndian.AppendUint32([]byte{0}, uint32(s.ID))
	if s.isProtobuf {
		framed = append(framed, 0)
	}
	return append(framed, encoded...)
}
