package memyard

import "errors"

// A Codec turns values into bytes and back. The typed containers derive one from
// the type, so you need your own only to choose the format, or for a type that they
// refuse. Its methods may be called from several goroutines at once, and must not
// call the container.
type Codec[T any] interface {
	// Append appends the encoding of v to dst and returns the longer slice. It must
	// not keep dst.
	Append(dst []byte, v T) ([]byte, error)

	// Decode returns the value that src encodes. The bytes of src are valid only
	// during the call, so it must copy those that it keeps. It must not change them.
	Decode(src []byte) (T, error)
}

// The calls that store typed values and read saved files wrap these errors.
var (
	// ErrBadFile means that a file is truncated or damaged, is not the kind of file
	// that the call reads, or was written by a newer memyard.
	ErrBadFile = errors.New("bad file")

	// ErrTypeChanged means that a file is sound but was saved from another type.
	ErrTypeChanged = errors.New("type has changed")
)
