// Package frozen makes any Go value smaller, and takes it out of the collector's sight:
//
//	catalogue, err = frozen.Copy(catalogue, frozen.Options{})
//
// The copy has the same types, fields and built-in maps, so the rest of the program
// stays as it is. But its equal parts are stored once, and a collection no longer visits it.
// It is read-only, and there is nothing to close. [Thaw] makes a copy that can be changed
// again, and [Save] and [Load] take a value through a file for a quick restart.
//
// # What is not frozen
//
// What a program compares by address is kept, which means that the copy points to the original:
// functions, channels, errors, time zones, singletons in package-level variables and owners of
// resources. So are pointers that may be the start of a longer buffer. What may come to hold a
// pointer, such as a struct with a sync.Once, is copied into ordinary memory. A [Report] lists
// both, and a [Rule] changes what is done with a type or a field.
//
// # Where safety ends
//
// A store into a frozen value is a fault at the line that made it. That ends the
// process, unless the goroutine has called debug.SetPanicOnFault. [Rehearse] finds such
// stores in a test, also those inside another module's methods.
//
// With Options.Writable, protobuf messages and structs with an atomic number can be stored
// into. A pointer that you store there is hidden from the collector. The checking modes
// report that bug.
//
// To the runtime an image is one object, so runtime.SetFinalizer on anything in it is
// fatal, runtime.AddCleanup may panic, and many calls of weak.Make are slow.
//
// # Design
//
// Package layout says what must be done with each part of a type. Package walk scans a value to
// find what is shared, what is kept and what must stay ordinary, and then walks it again to
// copy it. Package image merges the copy's equal parts, and puts it into one protected object
// that the collector does not scan. Package file is the saved form.
//
// Thaw is the same two walks with ordinary memory as their destination, and Save with a file.
// Load gives the image's builder a file's contents in place of the second walk.
package frozen
