// Package hugepage decides, for every owner, which memory is in transparent huge pages.
//
// Fresh memory costs several times less in a huge page than in small ones, and is faster to
// read at random. But one touched byte makes all 2 MiB resident, and the kernel's khugepaged
// fills in any range that asks for huge pages and has one page present. So mappings ask for
// none, whatever the system's mode, and an owner gets them in one of two ways:
//
//   - Memory that is charged and given back only in whole huge pages has standing advice,
//     from [Advise]. Whatever the kernel makes resident there is paid for.
//   - Other memory gets one huge page at a time from [Fetch], which leaves no advice behind.
//     The owner charges all of it first, and calls [Split] before it gives back a part.
//
// By default an owner takes huge pages only while it is large, fills its memory densely and has
// room in its budget. The kernel may always decline, which costs only time.
package hugepage

import (
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// Size is that of a huge page.
	Size = vmem.HugePageSize

	// LargeOwner is how much an owner holds before a huge page is a small share of it.
	LargeOwner = 32 << 20
)

// A Policy says when an owner takes huge pages.
type Policy uint8

const (
	// Never is the policy where the OS has none.
	Never Policy = iota
	// WhenLarge is the default. The owner still charges and gives back single OS pages.
	WhenLarge
	// Always is what the option HugePages asks for. The owner charges and gives back whole huge pages.
	Always
)

// Choose returns the policy of an owner that can hold at most limit bytes, given its option HugePages.
func Choose(isAsked bool, limit int64) Policy {
	switch {
	case !vmem.HasHugePages():
		return Never
	case isAsked && limit >= LargeOwner:
		return Always
	}
	return WhenLarge
}

// Grain returns the unit in which the owner commits memory and gives it back.
func (p Policy) Grain() int {
	if p == Always {
		return Size
	}
	return vmem.PageSize()
}

// GrowsByHugePages reports whether an owner with a small grain should take a huge page for memory that
// it will fill. It holds that many bytes, and could charge room more without taking any from another owner.
//
// Some room is left over, so that a huge page is never the reason why the request at hand is refused.
func (p Policy) GrowsByHugePages(held, room int64) bool {
	return p == WhenLarge && held >= LargeOwner && room >= 4*Size
}

// Reserve is vmem.Reserve for a mapping that the owner commits in units of grain.
func Reserve(size, align, grain int) ([]byte, error) {
	mapping, err := vmem.Reserve(size, max(align, Alignment(size)))
	if err == nil && grain == Size {
		Advise(mapping)
	}
	return mapping, err
}

// Alignment returns what a mapping must start on to hold as many huge pages as fit in it, or 0.
func Alignment(size int) int {
	if size < Size || !vmem.HasHugePages() {
		return 0
	}
	return Size
}

// Advise lets the kernel use a huge page wherever a whole one lies in b, as it is first touched.
func Advise(b []byte) {
	if whole := wholePagesIn(b); len(whole) > 0 {
		vmem.UseHugePages(whole)
	}
}

// Withdraw undoes Advise, for addresses that stay mapped and may be cut up differently.
func Withdraw(b []byte) {
	if whole := wholePagesIn(b); len(whole) > 0 {
		vmem.AvoidHugePages(whole)
	}
}

func wholePagesIn(b []byte) []byte {
	if Alignment(len(b)) == 0 {
		return nil
	}
	b = b[xunsafe.Padding(b, Size):]
	return b[:xunsafe.AlignDown(len(b), Size)]
}

// Fetch makes one committed and unused huge page resident, in small pages if the kernel has
// no huge one. That usually takes a fifth of a millisecond, but some milliseconds if the
// kernel has to compact memory or a hypervisor has to supply it.
func Fetch(page []byte) {
	// A page table that is left from earlier use would make the fault a small one. Since Linux
	// 6.14, discarding all that it covers frees it.
	vmem.Discard(page)
	vmem.UseHugePages(page)
	vmem.FaultIn(page)
	vmem.AvoidHugePages(page)
	vmem.Populate(page)
}

// Split breaks up the huge page, if any, in which some OS pages begin that are about to go back.
// Without that, giving back a part of it lowers RSS, but the kernel keeps all of it, and
// counts it against the process's cgroup, until memory runs short.
func Split(unused []byte) { vmem.SplitHugePage(unused[:vmem.PageSize()]) }
