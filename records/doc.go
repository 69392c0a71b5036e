// Package records appends, sorts and scans more records than fit in memory. A
// record is any sequence of bytes. A [Buffer] gives records back in the order of
// appending, and a [Sorter] in sorted order. A [TypedSorter] sorts Go values, by a
// key that [AppendInt], [AppendString] and their like help to build.
//
// # Design
//
// Records lie end to end in off-heap chunks of up to 2 MiB, each after its length,
// which takes one byte below 128 and two below 16,384. A record that is larger
// than a chunk gets an oversized chunk to itself. A strip is one or more whole
// records in one slice, and is the unit in which records move. A run is records in
// sorted order, and a frame is a strip of a run as it is written or read at once.
//
// A Sorter sorts each chunk as it fills, while it is still in the processor's
// cache and, with more than one worker, while appending goes on. When the chunks
// reach the memory limit, they are merged into runs of the spill file and then
// reused. A Buffer writes them out as they are.
//
// Sorted merges the runs and the chunks as the caller reads, and writes nothing.
// To keep that so, each run sets aside a read buffer from the limit, and when
// those come to a quarter of it, Append merges some runs into one.
//
// A TypedSorter is a Sorter whose records are a key and an encoded value. The key is
// made once, in Append, so sorting compares only bytes and decodes nothing. Since its caller
// is busy encoding and decoding, the other workers do more: they spill the older half of
// memory while the newer half fills, do all of the last merge, and decode in their spare time.
//
// # Sharing a budget
//
// With a budget, the limit follows the owner's share: half of what it holds and
// could get. The size of the chunks is chosen from that share at the first record.
// While it has records, an owner keeps one chunk and one worker's scratch, which is
// enough to append, spill, merge and scan whatever others do. Only a record of more
// than half a chunk needs more, and is refused if that could not be had. Where
// the budget has room for one such record but not for two, a merge holds them in turn.
// The owners that have no MemoryLimit share the default one in the same way.
//
// # Failures
//
// No step lets go of its input before its output is complete. After a full disk,
// an I/O error, a cancelled context or a panic in an [Order], every record that
// was accepted is still held, and the call can be repeated.
//
// # Bounds
//
// A chunk is at most 1/32 of the limit or one page, and a Sorter with records keeps three. With a limit
// of 1 MiB or more, one merge covers at least about 50 times the limit. A loop over Sorted works in
// proportion to what it reads, plus a start for each run and chunk. An owner gives back what exceeds
// its share only when it appends.
//
// These are on the Go heap and outside the limit: a few hundred bytes for each chunk, up to 20 KiB for
// each worker, the record that Combine is building, the value that a TypedSorter is encoding, and the
// values that it has decoded ahead of the loop, which are those of at most 1 MiB of records or one
// larger value. A TypedSorter spills in the background only with more than one worker and no Progress.
package records
