// Package bytepool hands out byte buffers of which any part can be freed, in any
// order. A server can read into a large buffer, keep what arrived, cut the
// headers off and free the rest as it is sent.
//
// # Design
//
// A [Pool] cuts buffers from slabs, with no header, rounding or alignment. It
// records only the free ranges, and does so outside the slabs, so it neither
// knows nor cares where one buffer ends and the next begins.
//
// An allocation goes on where the last one ended. When that range runs out, the
// pool moves to a large range that frees are still extending, or else to one of
// the smallest that fit, which lists by size give in constant time. It adds a
// slab only if nothing fits.
//
// A free finds its slab in a hash table and its two neighbouring free ranges in
// a shallow trie. An overlap with either is a double free; otherwise it merges
// with those it touches. A free that starts where the last one ended skips the
// search, so buffers that are freed oldest first cost an addition at each end.
//
// Slabs start at 16 KiB and grow with the pool. One that becomes empty goes
// back, except for a single spare.
//
// Slabs grow to 1 MiB, and in a pool of 32 MiB they are huge pages of 2 MiB. One that is added for a
// large request holds up to four such, within 4 MiB, or else just the request, which must be under
// about 1 TiB. A pool that has shrunk and grows again adds a slab as large as it was, up to 1 MiB,
// so repeated bursts settle in the spare. When memory is short, the pool tries smaller slabs.
//
// Each separate free range takes 32 bytes of Go heap. In a pool that is less than half full,
// ReadOnce copies what came into a hole that is too small to read into, so packets that are freed
// in random order hold about twice their bytes.
//
// # Where safety ends
//
// A double free is caught until those bytes are handed out again. A free that
// reaches from one live buffer into the next is not caught. Use after a free is
// unchecked, and faults if the slab has gone back to the OS.
package bytepool
