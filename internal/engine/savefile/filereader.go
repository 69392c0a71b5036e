package savefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// A Reader reads the blocks of a file. Any goroutine may call it.
type Reader struct {
	Version uint16  // the file's, which is at most the one asked for
	Blocks  []Block // all of them, in order

	path string
	file *os.File
}

// A Block is the place of one block in its file.
type Block struct {
	Size   int // the file does have that many bytes, so it is safe to allocate them
	offset int64
	sum    uint32
}

// OpenFile opens a file of the kind and type in want, of that version or an older
// one. It lists the blocks and checks the end marker, so a truncated file fails here.
// Damage inside a block is found when the block is read.
func OpenFile(path string, want Header) (*Reader, error) {
	// Opening a pipe would wait for a writer, so look first.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: %s is not a regular file", memyard.ErrBadFile, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{path: path, file: file}
	if err := r.open(want); err != nil {
		_ = file.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(want Header) error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	header := make([]byte, min(int64(headerSize), info.Size()))
	if err := r.readAt(header, 0); err != nil {
		return err
	}
	if err := r.checkHeader(header, want); err != nil {
		return err
	}
	if err := r.listBlocks(info.Size(), checksum(0, header)); err != nil {
		return err
	}
	if len(r.Blocks) == 0 {
		return r.Damaged(errors.New("it does not describe its type"))
	}
	saved, err := r.Read(r.Blocks[0], nil)
	if err != nil {
		return err
	}
	r.Blocks = r.Blocks[1:]
	if err = codec.Compare(codec.Description(saved), want.Type); errors.Is(err, memyard.ErrTypeChanged) {
		return fmt.Errorf("%s: %w; read it with the type that saved it, or build it anew", r.path, err)
	} else if err != nil {
		return r.Damaged(err)
	}
	return nil
}

func (r *Reader) checkHeader(header []byte, want Header) error {
	if !strings.HasPrefix(magic, string(header[:min(len(header), len(magic))])) {
		return r.bad("was not written by memyard")
	}
	if len(header) < headerSize {
		return r.truncated()
	}
	fields := header[len(magic):]
	envelope, kind := le.Uint16(fields), Kind(le.Uint16(fields[2:]))
	r.Version = le.Uint16(fields[4:])
	switch {
	case le.Uint32(fields[6:]) != checksum(0, header[:headerSize-4]) || envelope == 0:
		return r.Damaged(errors.New("its header fails its checksum"))
	case envelope > envelopeVersion, kind == want.Kind && r.Version > want.Version:
		return r.bad("was written by a newer memyard; upgrade to read it")
	case kind != want.Kind:
		return r.bad(fmt.Sprintf("holds %v, not %v", kind, want.Kind))
	}
	return nil
}

func (r *Reader) listBlocks(fileSize int64, chain uint32) error {
	frame := make([]byte, frameSize)
	for offset := int64(headerSize); ; {
		if err := r.readAt(frame, offset); err != nil {
			return err
		}
		offset += frameSize
		length, sum := le.Uint32(frame), le.Uint32(frame[4:])
		switch {
		case length == endMarker && sum != chain:
			return r.Damaged(errors.New("its blocks are not those that its end marker lists"))
		case length == endMarker && offset != fileSize:
			return r.Damaged(errors.New("bytes follow its end marker"))
		case length == endMarker:
			return nil
		case length > MaxBlock, length == 0 && sum != blockSum(offset, nil):
			// The second test stops at once in a stretch of zeros, which would
			// otherwise be listed as millions of empty blocks.
			return r.Damaged(fmt.Errorf("the block at byte %d has a false length", offset))
		case int64(length) > fileSize-offset:
			return r.truncated()
		}
		r.Blocks = append(r.Blocks, Block{Size: int(length), offset: offset, sum: sum})
		chain = checksum(chain, frame)
		offset += int64(length)
	}
}

// Read returns the data of b once it has passed its checksum. It reads into the start
// of buf if cap(buf) is enough, and otherwise allocates.
func (r *Reader) Read(b Block, buf []byte) ([]byte, error) {
	if cap(buf) < b.Size {
		if err := vmem.CheckGoSize(b.Size); err != nil {
			return nil, account.Refused(err)
		}
		buf = make([]byte, b.Size)
	}
	buf = buf[:b.Size]
	if err := r.readAt(buf, b.offset); err != nil {
		return nil, err
	}
	if blockSum(b.offset, buf) != b.sum {
		return nil, r.Damaged(fmt.Errorf("the block at byte %d fails its checksum", b.offset))
	}
	return buf, nil
}

// Each reads the blocks in order into one buffer and calls visit with each, until
// the first error. It can be called again, so a first pass can check the whole file.
func (r *Reader) Each(visit func(data []byte) error) error {
	var data []byte
	for _, b := range r.Blocks {
		var err error
		if data, err = r.Read(b, data); err != nil {
			return err
		}
		if err := visit(data[:len(data):len(data)]); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// Damaged returns the error for a file whose contents make no sense. It wraps
// [memyard.ErrBadFile] and cause, and names the file. A cause that wraps
// [memyard.ErrTypeChanged] or [memyard.ErrOutOfMemory] is no damage, and only gets the name.
func (r *Reader) Damaged(cause error) error {
	if errors.Is(cause, memyard.ErrTypeChanged) || errors.Is(cause, memyard.ErrOutOfMemory) {
		return fmt.Errorf("%s: %w", r.path, cause)
	}
	return fmt.Errorf("%w: %s is damaged: %w", memyard.ErrBadFile, r.path, cause)
}

func (r *Reader) bad(what string) error {
	return fmt.Errorf("%w: %s %s", memyard.ErrBadFile, r.path, what)
}

func (r *Reader) truncated() error { return r.bad("is truncated: it ends before its end marker") }

func (r *Reader) readAt(buf []byte, offset int64) error {
	_, err := r.file.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		return r.truncated()
	}
	return err
}
