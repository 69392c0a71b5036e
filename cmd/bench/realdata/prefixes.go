package realdata

import (
	"math/rand/v2"
	"net"
	"net/netip"

	"github.com/gaissmai/bart"
	"github.com/yl2chen/cidranger"

	"github.com/memyard/memyard/cmd/bench/measure"
)

// Addresses returns n random IPv4 addresses, which are the same in every process.
func Addresses(n int) []netip.Addr {
	random := rand.New(rand.NewPCG(1, 1))
	addresses := make([]netip.Addr, n)
	for i := range addresses {
		bits := random.Uint32()
		addresses[i] = netip.AddrFrom4([4]byte{byte(bits >> 24), byte(bits >> 16), byte(bits >> 8), byte(bits)})
	}
	return addresses
}

// addPrefixes calls add with prefixes around the first of [Addresses], until it says that it
// has n different ones. Most have 24 bits, as in the Internet's routing table.
func addPrefixes(n int, add func(netip.Prefix) (count int)) {
	lengths := []int{24, 24, 24, 24, 24, 24, 23, 22, 22, 20}
	for i, address := range Addresses(2 * n) {
		if add(netip.PrefixFrom(address, lengths[i%len(lengths)]).Masked()) == n {
			return
		}
	}
	panic("there are too few different prefixes")
}

// NewRanger returns a cidranger with n prefixes.
func NewRanger(n int) cidranger.Ranger {
	ranger := cidranger.NewPCTrieRanger()
	addPrefixes(n, func(p netip.Prefix) int {
		network := net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
		measure.Must(ranger.Insert(cidranger.NewBasicRangerEntry(network)))
		return ranger.Len()
	})
	return ranger
}

// NewRoutes returns a bart table with n prefixes, each with a number of its own.
func NewRoutes(n int) *bart.Table[int] {
	routes := new(bart.Table[int])
	addPrefixes(n, func(p netip.Prefix) int {
		routes.Insert(p, routes.Size())
		return routes.Size()
	})
	return routes
}
