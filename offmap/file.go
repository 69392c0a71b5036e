package offmap

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/savefile"
)

// The blocks of a saved map hold whole entries, in no set order. Package savefile's doc has the format.
const fileBlockSize = 1 << 20 // a block ends with the entry that takes it to this size

var errCutEntry = errors.New("an entry runs past the end of its block")

// Save writes the entries to a file, which replaces the one at path only once it is whole
// and on the disk. It runs beside other calls, and sees the entries as [Concurrent.All]
// does. It takes memory for about a MiB of entries, or for the largest one.
func (m *Concurrent[K, V]) Save(path string) error {
	if !m.wasMade() || m.set.isClosed() {
		return errClosed
	}
	if err := savefile.WriteFile(path, m.fileHeader(), m.writeBlocks); err != nil {
		return fmt.Errorf("offmap: cannot save: %w", err)
	}
	return nil
}

func (m *Concurrent[K, V]) writeBlocks(w *savefile.Writer) error {
	var block []byte
	var b entrycodec.Buffer
	var writeErr error
	walkErr := m.set.walk(func(key, value []byte) bool {
		if block = appendEntry(block, key, m.codec.ToFile(&b, value)); len(block) >= fileBlockSize {
			writeErr, block = w.Block(block), block[:0]
		}
		return writeErr == nil
	})
	if writeErr == nil && len(block) > 0 {
		writeErr = w.Block(block)
	}
	if err := errors.Join(walkErr, writeErr); err != nil {
		return err
	}
	return m.codec.EndFile(w)
}

// Restore adds the entries of a file that Save wrote, as if by Set. Those that the map lacks
// or has with another value appear at one moment, and the others are left alone. It
// changes nothing if the file is missing, damaged ([memyard.ErrBadFile]) or of other types
// ([memyard.ErrTypeChanged]), or if memory runs out ([memyard.ErrOutOfMemory]). For that, it
// needs room for each new value beside the different one that it replaces.
//
// Clear and Close wait while it reads the entries, and other calls only while it links them in.
func (m *Concurrent[K, V]) Restore(path string) error {
	if !m.wasMade() || m.set.isClosed() {
		return errClosed
	}
	if err := m.restore(path); err != nil {
		return fmt.Errorf("offmap: cannot restore: %w", err)
	}
	return nil
}

func (m *Concurrent[K, V]) restore(path string) error {
	r, err := savefile.OpenFile(path, m.fileHeader())
	if err != nil {
		return err
	}
	defer r.Close()
	source, err := m.codec.BeginFile(r)
	if err != nil {
		return err
	}
	need := newSizeBound(m.set)
	err = eachEntry(r, func(key, value []byte) error {
		stored, err := m.codec.Check(source, key, value)
		if err != nil {
			return r.Damaged(err)
		}
		need.add(key, stored)
		return nil
	})
	if err != nil {
		return err
	}
	return m.set.setAll(need.bytes(), func(set func(key, value []byte) error) error {
		return eachEntry(r, func(key, value []byte) error {
			stored, err := m.codec.FromFile(source, value)
			if err != nil {
				return r.Damaged(err)
			}
			return set(key, stored)
		})
	})
}

func (m *Concurrent[K, V]) fileHeader() savefile.Header {
	return savefile.Header{Kind: savefile.MapFile, Version: entrycodec.FileVersion, Type: m.codec.Describe()}
}

func eachEntry(r *savefile.Reader, visit func(key, value []byte) error) error {
	return r.Each(func(block []byte) error {
		for len(block) > 0 {
			key, value, rest, ok := cutEntry(block)
			if !ok {
				return r.Damaged(errCutEntry)
			}
			if err := visit(key, value); err != nil {
				return err
			}
			block = rest
		}
		return nil
	})
}

// appendEntry appends the key and then the value, each after its length as a uvarint.
func appendEntry(dst, key, value []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// cutEntry returns the entry that b begins with, and the bytes after it.
func cutEntry(b []byte) (key, value, rest []byte, ok bool) {
	if key, rest, ok = cutField(b); ok {
		value, rest, ok = cutField(rest)
	}
	return key, value, rest, ok
}

func cutField(b []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	end := n + int(length)
	return b[n:end:end], b[end:], true
}
