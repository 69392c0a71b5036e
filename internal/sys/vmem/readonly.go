package vmem

// The calls in the readonly files work on whole OS pages of the Go heap, where the
// others work on mappings of our own.

type access int

const (
	noAccess access = iota
	readOnly
	readWrite
)

// CanMakeReadOnly reports whether the OS can protect pages.
const CanMakeReadOnly = osHasMappings

// MakeReadOnly makes any store into pages fault. They keep their bytes. If it fails,
// some of them may be read-only even so.
func MakeReadOnly(pages []byte) error {
	checkRange(pages)
	return osSetAccess(pages, readOnly)
}

// MakeInaccessible is MakeReadOnly for loads too. The pages must hold no pointers, or
// the collector would read them.
func MakeInaccessible(pages []byte) error {
	checkRange(pages)
	return osSetAccess(pages, noAccess)
}

// MakeWritable undoes either. It must succeed before Go reuses the memory.
func MakeWritable(pages []byte) error {
	checkRange(pages)
	return osSetAccess(pages, readWrite)
}
