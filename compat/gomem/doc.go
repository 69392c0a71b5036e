// Package gomem has the API of github.com/langhuihui/gomem, so that a program
// can move by changing its import path. New code is better served by packages
// bytepool, bytechain and extent, on whose engines this one is built.
//
// It keeps GoMem's forgiving rules. Slabs are Go memory, so a slice keeps its
// bytes alive and an allocator may be dropped. Freed bytes stay intact until the
// next allocation. Free takes any slice, and returns false for one that it
// cannot free.
//
// The build tags twotree, enable_mmap, enable_buddy and disable_rm work in every
// combination. docs/migrating-from-gomem.md in the repository describes them,
// and the differences from the original that a working program may notice.
//
// # Finer differences
//
//   - Memory.WriteTo allocates nothing, skips empty segments and stops at a short write.
//   - A reader steps over empty segments. The pieces of Range and RangeN are never empty and have
//     cap == len. Unread of a negative count panics, and stays, if that is past the end.
//   - Block.Walk visits only the block, and not those below it in a private tree.
//   - Free keeps one empty slab as a spare until Trim, where the original drops each but the only one.
//   - Recycle of an allocator starts growth again at 16 KiB, and leaves slabs that have live bytes to
//     the collector. Recycle of a slab may be repeated. Trim takes the allocator's lock. The spare
//     slab that Free keeps is the larger of two.
//   - Placement may differ, which addresses and GetBlocks show.
//   - An allocator takes the oldest slab with room until it has handed out 16 times its capacity, and
//     at least 16 MiB, without growing. From then on it may take up to 256 KiB more from the range that
//     it is cutting before it looks at older slabs again, which keeps a steady stream fast. A slab is
//     still added only if none has room.
//   - In selective mode, a RecyclableMemory still frees a segment that ClipFront moved or trimmed. Its
//     PushOne, Push and Append first forget the owned segments that have left the list. A segment that
//     is added to Buffers directly skips that, and is taken for owned if it reuses the bytes of one
//     that was just clipped off. A segment that UpdateBuffer replaced is not freed, nor is its
//     replacement.
//   - The tag twotree adds Tree, TreeIndexSize, TreeIndexOffset and the index of Walk.
//   - Under enable_mmap, slabs from 2 MiB on lie on huge pages where Linux offers them. A slab that Free
//     drops gives its pages back at the next allocation, Trim or Recycle, and is not unmapped. Up to 32
//     idle slabs of each pooled size (1, 4 and 16 KiB) keep their pages.
//   - Under enable_buddy any size works, and the mappings are not the values that GetBuddy returns.
//   - Under disable_rm, RecyclableMemory.Recycle empties the list.
package gomem

const (
	// MaxBlockSize is the largest request that is served from slabs.
	MaxBlockSize = 1 << 22

	// BuddySize is the number of bytes that the units of a [Buddy] stand for.
	BuddySize = 1 << 29

	// MinPowerOf2 is the base-2 logarithm of the bytes in one unit of a [Buddy].
	MinPowerOf2 = 10
)
