// Package eventpb is the generated code that the protobuf suite measures.
// To generate it again, install protoc and its two plugins:
//
//	go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
//	go install github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0
package eventpb

//go:generate protoc --go_out=paths=source_relative:. --go-vtproto_out=paths=source_relative,features=unmarshal_unsafe:. event.proto
