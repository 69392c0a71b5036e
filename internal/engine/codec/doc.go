// Package codec turns Go values into compact bytes, and gives the [Description] of a
// type that a file carries. The formats follow the design.
//
// A type is compiled once, from its [shape.Plan], into a program: a flat list of
// operations, each on the field at one offset. Neighbouring numbers merge into one
// copy. The elements of arrays, slices, pointers and maps have programs of their own.
// [Values] and [Keys] interpret these programs.
//
// A type is unbounded if its values can nest to any depth, which means that it is
// recursive or holds a type that is. Elements of such a type are deferred: they go on
// a work list and are coded after the value that refers to them. So the depth of the
// Go stack depends only on the type, and on how deep interfaces lie in each other.
//
// An interface is stored with the number of its value's type, from the container's [Types].
// A file lists those by name. What a value shares within itself is stored once, as watch.go
// describes.
//
// Programs read and write through [unsafe.Pointer]. Every pointer is stored by a typed
// assignment, so the compiler adds its write barrier. A value being coded may be on a
// stack, and escape analysis sees every use of it but the calls to a [Standard]. Those
// never keep their argument, and get it through xunsafe.NoEscape.
//
// # The description of a type
//
// It is text with one line for each type, numbered from 0. A line has a label, and then each part as a
// step, "=" and a line number. Two descriptions match if walking both from line 0 meets the same labels
// and steps. This is the User further down:
//
//	struct .Age=1 .Name=2 .Tags=3 .Boss=4
//	uint16
//	string
//	slice [0]=2
//	pointer =0
//
// A label is a reflect.Kind, "pointer", "array[N]", the name of a standard type, or "custom-encoding"
// for a user's codec. The last has one part, the value's type, whose step is that type's name, escaped
// as in a URL's query. That part is compared only if the names differ, and version 1 of maps and caches
// lacks it. A field tagged memyard:"keep" is "kept", and any other struct with fields private to the
// standard library is "private"; neither has parts. A map's steps are "[key]" and "[...]", and a
// container's entries are described as a map. Blank fields, dropped fields and protobuf's bookkeeping
// are left out.
//
// # The encoding of values
//
// Numbers are little-endian. A varint is as in encoding/binary; a signed one is zigzag.
//
//   - bool: One byte, 0 or 1.
//   - Numbers: Their own width; 8 bytes for int, uint and uintptr. Floats are IEEE 754, and a complex
//     number is two.
//   - string: The length as a varint, then the bytes.
//   - Struct, array: The stored fields or the elements, in order, with no padding.
//   - Pointer: 0 for nil; or 1, then the target.
//   - Slice, map: A varint: 0 for nil, or the length plus 1. Then the elements, or each key and its
//     value in any order.
//   - Interface: A varint: 0 for nil, or the number of its type. Then the value, as if it were a field.
//   - A protobuf message's cached size; its extensions: Four zero bytes; one.
//
// Four rules complete it:
//
//   - A value that is just a string is its bytes, with no length.
//   - Any other value whose type has interfaces, or strings outside standard types, ends with their
//     total length. That varint's bytes are reversed, so a reader finds it first and makes one
//     allocation.
//   - An element of a slice, or an entry of a map, whose type encodes to nothing takes one zero byte. So
//     the size of an encoding bounds every count in it.
//   - If the elements of a pointer, slice or map are of a recursive type, or of a type that leads to
//     one, they are deferred. Their count stays in place, and they are pushed on a stack. When the value
//     ends, the elements on top of the stack follow, pushing their own in turn, until it is empty. So
//     depth costs no call stack. Elements whose type leads to an interface are deferred too, if they lie
//     inside 64 interfaces or more. That depth is 0 for deferred elements, and may be at most 10,000.
//
// User{Age: 30, Name: "Ann", Tags: []string{"x"}, Boss: &User{Age: 50, Name: "Bo"}} is:
//
//	1e 00   03 41 6e 6e   02 01 78   01      Age, Name, Tags; Boss is not nil
//	32 00   02 42 6f      00         00      the deferred Boss
//	06                                       6 bytes of strings
//
// In memory, a value without pointers is kept as its own bytes, padding included. It is converted when
// it is saved or restored, unless the two forms are the same.
//
// A key is encoded as a value is, but with -0.0 as 0.0 and without the total length of its strings.
//
// # Types in interfaces
//
// The numbers 1 to 7 are bool, string, float64, int, int64, []any and map[string]any. From 8 on they
// stand for the entries of a list, which is the last block of a map's or a cache's file: a count as a
// varint, and then these for each type.
//
//   - Name: A string: the registered one, or else the type as Go spells it with whole import paths, such
//     as map[string]*example.com/shop.Item.
//   - Description: A string, as above.
//   - Witness: A varint. It is 0 if the saving program is sure to have the type's methods. Otherwise it
//     is a hash by which the same program knows that the linker has kept those that it needs.
//
// # Shared references
//
// Memory that several references lead to is a host: an array of one type, or a map. Such a reference
// begins with the bytes 80 00, which no other does, and goes on with these varints:
//
//   - Host (always): Its number. Hosts are numbered from 0 as they first appear, and their elements are
//     deferred then.
//   - Count (for a new host): Of its elements or entries.
//   - Type (for a new array): 0 for that of the reference's own elements, without their arrays. Or a
//     start, which is 1 for the value's type or 1 + the number of a type in an interface, then a count
//     of steps and the steps. Each step numbers the element types and key types of the type before, in
//     the order of its fields.
//   - Length (for a slice): Its length.
//   - Path (for a pointer or slice): As in package frozen/internal/file.
//
// # Standard types
//
// These are stored through their public API. A flag is one byte, 0 or 1.
//
//   - time.Time: Unix seconds in 8 bytes. Then 4 bytes: nanoseconds in the low 30 bits, and above them 0
//     for UTC, 1 for Local, or 2 if a zone follows.
//   - A zone: A flag for having rules, the offset in seconds as a signed varint, and the abbreviation as
//     a string. With rules, also the name.
//   - *time.Location: 0 for UTC, 1 for Local, 3 for nil; or 2, then the zone as it was at Unix time 0.
//   - netip.Addr: 0 for the zero value; 1 and 4 bytes; 2 and 16 bytes; or 3, 16 bytes and the zone as a
//     string.
//   - netip.AddrPort, netip.Prefix: The address, then a varint: the port, or Bits() plus 1.
//   - unique.Handle[string]: A flag for not being zero, then the string if so.
//   - big.Int: A varint of twice the magnitude's length, plus 1 if negative. Then the magnitude, high
//     byte first.
//   - big.Rat: The numerator and the denominator, which is 0 for a whole number.
//   - big.Float: The precision as a varint, the mode in a byte and a flag for the sign. Then 0 for zero,
//     2 for infinity, or 1, the exponent of MantExp as a signed varint and the mantissa's significant
//     bits as a big.Int.
//   - url.URL: Scheme, Opaque, Host, Path, RawPath, RawQuery, Fragment, RawFragment, OmitHost,
//     ForceQuery, User.
//   - *url.Userinfo: 0 for nil; 1 and the name; or 2, the name and the password.
//   - atomic.Bool; atomic.Int32 and the other numbers: A flag; 8 bytes.
//   - sync.Mutex, sync.RWMutex: Nothing.
//
// The file testdata/golden-1.bin pins the envelope and these encodings, and test/stored/testdata has
// interfaces and shared references.
//
// # Limits on encoding
//
// Encoding stops at the container's limit, so a small value with a huge encoding allocates only about
// twice that limit. A value is first encoded as a tree. If two of its references turn out to overlap, it
// takes three passes in all, or four if a key of a map points to a merged part of a frozen value.
package codec
