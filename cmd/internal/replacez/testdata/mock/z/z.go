package z

// Memclr is a mock.
func Memclr([]byte) {}

func ZeroOut([]byte, int, int) {}

func SetTmpDir(string) {}

type Other struct{ buf []byte }

// Memclr is a method, and so must stay, as must its use of buf.
func (o Other) Memclr() { Memclr(o.buf) }
