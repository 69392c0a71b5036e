// Package walk finds out what a Go value is made of, and copies it.
//
// [Scan] is the first walk. It logs every reference and sets two bits for each word that it
// covers. Those bits tell which references overlap another, as &items[i] does with items. Only
// those are sorted and joined into regions. The scan also decides which targets are singletons,
// and which types must stay in ordinary memory.
//
// The second walk, [Graph.Copy] or the writer of a file, copies each region once. It follows
// every other reference as in a tree, with no table to look in. It goes depth first, which
// puts a value near its parts and has them whole before it is compared with others.
//
// Both walks recurse to a fixed depth and put the rest on a list, so a chain may be of any length.
package walk
