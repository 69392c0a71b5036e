package z

type Tree struct{ buffer *Buffer }

func OpenTree(path string) (t Tree, err error) {
	if t.buffer, err = NewBufferPersistent(path, 4096); err == nil {
		t.buffer.offset = uint64(len(t.buffer.buf))
	}
	return t, err
}

func (t Tree) Contents() []byte { return t.buffer.Bytes() }
func (t Tree) Wipe()            { Memclr(t.buffer.buf) }
func (t Tree) Close()           { assert(t.buffer.Release() == nil) }
