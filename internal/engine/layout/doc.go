// Package layout says what must be done with each part of a Go type, to copy it, freeze it
// or store it.
//
// [Classify] sorts the parts of a type for whatever turns values into bytes: the codec, its
// descriptions and the files of package frozen.
//
// A [Schema] goes further, for the walks over whole graphs of values. It turns each type's
// plan from package shape into a [Layout]: a short list of ops, one for each part that
// needs more than its bytes copied. An op says where a reference leads, or that its target
// stays where it is. A layout also says what the type writes to itself while it is only read.
// All of that comes from struct tags, from the user's [Rule]s, and from what this package
// knows of other packages' types. It knows those by name, and imports none for that.
package layout
