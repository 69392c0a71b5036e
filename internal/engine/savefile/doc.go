// Package savefile is the one envelope of every file that memyard saves, and the way
// that such a file is replaced atomically. docs/file-format.md says what a user may expect.
//
// [WriteFile] and [OpenFile] wrap a container's blocks in a header, a description of
// the type, checksums and an end marker. A block here is a piece of a file with one
// checksum.
//
// # The envelope
//
// Numbers are little-endian. Checksums are CRC-32C.
//
//	Part        Bytes   Content
//	Header      8       89 6d 65 6d 79 61 72 64, which is 0x89 and "memyard"
//	            2       The envelope's version: 1
//	            2       The kind: 1 for a frozen value, 2 for a map, 3 for a cache
//	            2       The version of what that kind puts in its blocks
//	            4       The checksum of the 14 bytes above
//	Each block  4       The length of its data, below 2³¹
//	            4       The checksum of the data's offset in the file, as 8 bytes, followed by the data
//	            length  The data
//	End marker  4       ff ff ff ff
//	            4       The checksum of the header followed by the first 8 bytes of every block
//
// The first block describes the type, and the others belong to the container. A reader walks the lengths
// to the end marker before it reads any data. So a block that is missing, moved or from another file is
// found, and blocks can be read in parallel.
//
// Package codec gives the form of the description, of keys and values, and of the list of types. Package
// frozen/internal/file gives the blocks of a frozen value.
//
// # Maps and caches
//
// A map's file has kind 2 and a cache's kind 3, both in version 2. The last block lists the types in
// interfaces, and version 1 lacks it. Keys and values are encoded by package codec, or as the user's
// codec wrote them.
//
// Each other block of a map is about 1 MiB of whole entries, in no set order. An entry is the key's
// length as a varint, the key, the value's length as a varint, and the value.
//
// An offcache.Cache is described as a map from string to string. Each other block of a cache is one byte
// of heat, from 0 to 63, and then entries of that heat. A higher heat is restored earlier. An entry is:
//
//	Part        Bytes      Content
//	State       1          Bits 0 and 1: its recent uses. Bit 2: it is in the main queue.
//	                       Bit 3: it has a deadline. The others are 0
//	Deadline    0 or 8     Nanoseconds since 1970, signed and little-endian
//	Lengths     2 varints  Of the key, and of the value
//	Key, value             Their encodings
package savefile
