package xunsafe

// Inline returns body(). Wrapping a function's whole body in it has the compiler
// inline that function although it is far over the usual budget: the literal and
// the call of a parameter count for little, and once this call is inlined, the
// literal is a closure called once, which has a budget ten times as large. If a
// compiler ever decides otherwise, the code is slower but still right.
//
// It does not nest: what body calls must be small enough to inline by itself.
func Inline[R any](body func() R) R { return body() }
