package savefile

import (
	"bufio"
	"fmt"
	"io"

	"github.com/memyard/memyard"
)

// A Writer adds blocks to a file. One goroutine at a time may use it.
type Writer struct {
	out    *bufio.Writer
	offset int64
	chain  uint32 // checksum of every frame so far, for the end marker
	err    error
}

// WriteFile replaces the file at path with the blocks that fill writes. When it
// returns nil, the new file is on the disk. If fill fails or panics, the disk fills
// or the process dies, the old file stays whole. A new file is its owner's alone, and
// one that replaces another is open to nobody new.
func WriteFile(path string, h Header, fill func(*Writer) error) error {
	err := replaceFile(path, func(out io.Writer) error { return WriteEnvelope(out, h, fill) })
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

// WriteEnvelope writes the bytes of a file to out. [WriteFile] adds atomicity and durability.
func WriteEnvelope(out io.Writer, h Header, fill func(*Writer) error) error {
	header := h.encode()
	w := &Writer{out: bufio.NewWriterSize(out, 32<<10), chain: checksum(0, header)}
	w.write(header)
	if err := w.Block([]byte(h.Type)); err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	w.frame(endMarker, w.chain)
	if w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

// Block writes data as one block, which may be empty, and does not keep data. A
// reader needs room for a whole block, so about a MiB is a good size. After an error,
// every later call and [WriteFile] fail too.
func (w *Writer) Block(data []byte) error {
	if w.err == nil && len(data) > MaxBlock {
		w.err = fmt.Errorf("%w: %d bytes in one piece are too many for a file, which takes %d", memyard.ErrInvalidArgument, len(data), MaxBlock)
	}
	w.frame(uint32(len(data)), blockSum(w.offset+frameSize, data))
	w.write(data)
	return w.err
}

func (w *Writer) frame(length, sum uint32) {
	frame := le.AppendUint32(le.AppendUint32(make([]byte, 0, frameSize), length), sum)
	w.chain = checksum(w.chain, frame)
	w.write(frame)
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(b)
		w.offset += int64(len(b))
	}
}
