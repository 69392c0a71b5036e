// Package codec turns Go values into compact bytes, and holds the one envelope of
// every file that memyard saves. docs/file-format.md gives both formats.
package codec
