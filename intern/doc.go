// Package intern makes values that arrive one at a time share their equal parts. For the cache of
// a Kubernetes controller, this is the whole change:
//
//	cache.Options{DefaultTransform: intern.NewTable(intern.Options{}).Transform}
//
// Any other program that keeps many decoded records calls [Value] on each. Strings, slices, maps,
// structs behind pointers and values in interfaces are then stored once. All of it is ordinary Go
// memory: there is nothing to close, and the collector frees each part with its last user.
//
// Results are read-only, because a store would change other values too. Nothing stops such a
// store, but the checking modes report it. [Clone] gives a copy that may be changed.
//
// # Design
//
// A call first lists the parts of its argument, and copies their bytes to scratch. It then puts the
// parts in order, each before those that it refers to. What never gets a place in that order is left
// as it is: a cycle, what is compared by address, and all that those lead to. The rest is handled
// from the leaves up, a level at a time. A part's references are replaced in the scratch, and its bytes
// are looked up in the table. No step recurses, and none writes to the argument.
//
// The table holds only copies of its own making, so it knows how much memory each entry reaches. It
// is a cache with a few entries for each hash, which count their uses. Readers take no lock. The
// target of a pointer gets a stamp, by which a later call knows it without the table.
package intern
