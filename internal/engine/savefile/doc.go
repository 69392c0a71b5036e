// Package savefile is the one envelope of every file that memyard saves, and the way
// that such a file is replaced atomically. docs/file-format.md gives the format.
//
// [WriteFile] and [OpenFile] wrap a container's blocks in a header, a description of
// the type, checksums and an end marker. A block here is a piece of a file with one
// checksum.
package savefile
