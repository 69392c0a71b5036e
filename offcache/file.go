package offcache

import (
	"encoding/binary"
	"errors"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/savefile"
)

// A saved cache is blocks of entries. All entries of a block have one heat, which is the
// block's first byte, so Restore can take the hottest first and stop when the cache is
// full. Package savefile's doc gives the format.
const (
	heats = 64

	stateUses        = 0b0011
	stateInMain      = 0b0100
	stateHasDeadline = 0b1000
)

var errBadEntry = errors.New("an entry of the cache is malformed")

// A fileFormat is an entrycodec.Codec of any types.
type fileFormat interface {
	Describe() codec.Description
	ToFile(b *entrycodec.Buffer, stored []byte) []byte
	EndFile(w *savefile.Writer) error
	BeginFile(r *savefile.Reader) (*entrycodec.Source, error)
	FromFile(s *entrycodec.Source, saved []byte) (stored []byte, err error)
	Check(s *entrycodec.Source, key, saved []byte) (stored []byte, err error)
}

// bytesFormat is that of a Cache, whose files are those of a Typed[string, string].
func bytesFormat() fileFormat {
	c, _ := entrycodec.New[string, string]("offcache", nil) // strings are never refused
	return &c
}

func fileHeader(f fileFormat) savefile.Header {
	return savefile.Header{Kind: savefile.CacheFile, Version: entrycodec.FileVersion, Type: f.Describe()}
}

// A savedEntry is an entry as a file has it.
type savedEntry struct {
	state      uint8
	deadline   int64 // nanoseconds since 1970, with stateHasDeadline
	key, value []byte
}

func (e *savedEntry) appendTo(block []byte) []byte {
	block = append(block, e.state)
	if e.state&stateHasDeadline != 0 {
		block = binary.LittleEndian.AppendUint64(block, uint64(e.deadline))
	}
	block = binary.AppendUvarint(block, uint64(len(e.key)))
	block = binary.AppendUvarint(block, uint64(len(e.value)))
	return append(append(block, e.key...), e.value...)
}

// cut reads e from the start of data, which is not empty, and returns the rest.
func (e *savedEntry) cut(data []byte) (rest []byte, err error) {
	if e.state, data = data[0], data[1:]; e.state&^(stateUses|stateInMain|stateHasDeadline) != 0 {
		return nil, errBadEntry
	}
	if e.state&stateHasDeadline != 0 {
		if len(data) < 8 {
			return nil, errBadEntry
		}
		e.deadline, data = int64(binary.LittleEndian.Uint64(data)), data[8:]
	}
	var lengths [2]uint64
	for i := range lengths {
		var n int
		if lengths[i], n = binary.Uvarint(data); n <= 0 {
			return nil, errBadEntry
		}
		data = data[n:]
	}
	if lengths[0] > uint64(len(data)) || lengths[1] > uint64(len(data))-lengths[0] {
		return nil, errBadEntry
	}
	e.key, data = data[:lengths[0]], data[lengths[0]:]
	e.value = data[:lengths[1]]
	return data[lengths[1]:], nil
}

// eachSaved calls visit with the entries of a block, until it fails.
func eachSaved(block []byte, visit func(*savedEntry) error) (err error) {
	if len(block) == 0 || block[0] >= heats {
		return errBadEntry
	}
	var e savedEntry
	for data := block[1:]; len(data) > 0 && err == nil; {
		if data, err = e.cut(data); err == nil {
			err = visit(&e)
		}
	}
	return err
}
