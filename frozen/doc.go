// Package frozen takes any Go value out of the collector's sight:
//
//	catalogue, err = frozen.Copy(catalogue, frozen.Options{})
//
// The copy has the same types, fields and built-in maps, so the rest of the program
// stays as it is. But a collection no longer visits any of it. It is read-only, and
// there is nothing to close. [Thaw] makes a copy that can be changed again, and [Save]
// and [Load] take a value through a file for a quick restart.
//
// # Where safety ends
//
// A store into a frozen value is a fault at the line that made it. That ends the
// process, unless the goroutine has called debug.SetPanicOnFault.
//
// With Options.Writable, allocations that hold a lock, an atomic number or a protobuf
// message can be stored into. A pointer stored there is hidden from the collector.
// That is a bug which only the checking modes report.
//
// To the runtime an image is one object, so runtime.SetFinalizer on anything in it is
// fatal, runtime.AddCleanup may panic, and many calls of weak.Make are slow.
//
// # What is not copied
//
// What means something by its address stays where it is, and is kept alive: functions,
// channels, errors, time zones, types, unique and weak handles, package-level variables,
// unsafe.Pointer, *byte, named pointer types in interfaces, and pointers to the standard
// library's structs unless they are plain data. Tag any other such field `memyard:"keep"`,
// above all one whose finalizer frees a resource. A field that is tagged `memyard:"drop"`
// is zero in the copy. Options.Report says what stayed and why.
//
// # Design
//
// The image is one object of the Go heap that is declared to have no pointers. All its
// pointers lead into itself, or to kept things that a lease holds for it. The collector
// never scans it, yet any pointer into it keeps all of it alive. Its pages are made
// read-only, because a pointer stored in it would not be seen.
//
// A schema turns each type's plan from package shape into a layout: a short list of
// ops, one for each part that needs more than copying. A copy then takes two walks,
// each shared among the cores by a crew.
//
// The scan logs every reference and sets two bits for each word that it covers. Those
// bits tell which references overlap another, as &items[i] does with items. Only those
// are sorted and merged into extents. Now the size of the image is known, so it is
// charged and made once.
//
// The second walk copies in the order in which it meets things, which puts a value near
// its parts. An extent is copied once, by whichever worker comes first, and a short
// string that repeats is stored once. A map is built anew in the runtime's own layout.
// Where that layout is not known, maps and all that they lead to are ordinary copies.
//
// Thaw is the same two walks with ordinary memory in place of the image, and Save with
// a file. Load reads the sizes from the file's index and decodes straight into an image.
package frozen
