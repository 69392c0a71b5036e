// Package hashtable is the off-heap hash table under offmap and offcache. It
// stores slots of any pointer-free type, and leaves keys to its callers.
//
// # Structure
//
// It uses extendible hashing. A bucket is one page of slots, for the hashes that
// begin with certain bits; its depth is the number of those bits. The directory,
// an array on the Go heap with no pointers in it, leads from those bits to the
// bucket. A full bucket splits in two by the next bit, so no insert moves more than
// one bucket's slots. Two buckets that differ in their last bit alone are buddies,
// and can merge again.
//
// Inside a bucket, slots come in groups of seven. Each group has a control word
// with a tag of 7 hash bits for every slot, so a search compares few keys. The
// word also counts the slots that found the group full and went on to another. A
// search stops at a group whose count is zero, and a removal takes its counts
// back, so there are no tombstones.
//
// # The bits of a hash
//
//	top 7       the group that is probed first
//	the next    the position: as many as the directory needs choose the bucket
//	lowest 7    the tag
//
// Callers choose a shard by the bits just above the tag.
package hashtable
