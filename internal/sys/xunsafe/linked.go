package xunsafe

// A Signature is the name and the type of a method, as abi.Imethod has them. Both are offsets
// into the program, where the linker stores equal names, and equal types, once.
type Signature struct{ Name, Type int32 }

// A Method is abi.Method.
type Method struct {
	Signature
	Code int32 // that a call through an interface runs
	_    int32
}

// IsLinked reports whether the program has the method's code. Calling it is fatal otherwise.
func (m Method) IsLinked() bool { return m.Code != -1 }
