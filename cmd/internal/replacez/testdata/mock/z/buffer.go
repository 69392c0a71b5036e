package z

type Buffer struct {
	buf    []byte
	offset uint64
}

func NewBufferPersistent(_ string, n int) (*Buffer, error) { return &Buffer{buf: make([]byte, n)}, nil }

func (b *Buffer) Bytes() []byte  { return b.buf[8:b.offset] }
func (b *Buffer) Release() error { return nil }

func assert(bool) {}
