package xunsafe

// Inline returns body(). Wrapping a function's whole body in it makes the compiler
// inline that function although it is far over the usual budget. A function literal
// and a call of a parameter count for little in that budget. Once Inline itself is
// inlined, the literal is a closure that is called once, and the budget for those
// is ten times as large. If a compiler ever decides otherwise, the code is slower
// but still right.
//
// It does not nest, since the compiler takes that for recursion. So what body calls must be small
// enough to inline by itself.
func Inline[R any](body func() R) R { return body() }

// InlineOuter is [Inline] for a body that calls functions which are wrapped in Inline.
func InlineOuter[R any](body func() R) R { return body() }
