// Package lazypb is a message of the opaque API with lazy fields and extensions, which
// none of protobuf's public messages has.
package lazypb

//go:generate protoc --go_out=. --go_opt=paths=source_relative,default_api_level=API_OPAQUE lazy.proto
