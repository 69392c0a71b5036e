// Package image builds new values, and keeps those that are frozen.
//
// An image is one object of the Go heap that is declared to have no pointers. The collector
// never scans it, yet any pointer into it keeps all of it alive. Its pages are read-only,
// because a pointer stored in it would not be seen.
//
// An image points only to itself and to things that can never point back, which its holdings
// keep alive. It has a finalizer, so with a way back it would never be freed. Whatever may come
// to hold a pointer is an ordinary allocation, and so is all that leads to it: see [Placement].
// The bytes of strings, and scalars in interfaces, lie outside the image in small pieces. So one
// that is kept keeps a piece and no more.
//
// A [Builder] makes a value from the leaves up, in a stage of scratch memory. Once a node's
// children are the shared ones, its identity is its type and its bytes, so a hash table finds an
// equal node that is there already. At the end the size is known, and the stage is moved into
// an image of just that size. Only nodes with one reference are merged, and the image records
// which were. So a later walk can give each of those references its own copy again.
package image
