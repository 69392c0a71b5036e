//go:build !purego && !go1.28

package xunsafe

import "unsafe"

// A goroutine inherits only one thing from the goroutine that starts it: a pointer to its labels for
// profiles. So a pointer that is to be inherited lies in the spare capacity of their list, where no
// profile looks. The layout was read from the source of Go 1.26 and 1.27. Read it again in
// internal/runtime/pprof/label before raising the release above.
type (
	labelSet struct{ list []label }
	label    struct{ key, value string }
)

const inheritedKey = "memyard: inherited"

// The runtime keeps both of these for packages outside the standard library.

//go:linkname getLabels runtime/pprof.runtime_getProfLabel
func getLabels() *labelSet

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(labels *labelSet)

// CanInherit reports whether [Bequeath] has any effect.
const CanInherit = true

// Bequeath makes [Inherited] return p on this goroutine, on those that it starts from now on, on those
// that they start, and so on. A goroutine that sets its labels for profiles loses it.
func Bequeath(p *byte) {
	var old []label
	if set := getLabels(); set != nil {
		old = set.list
	}
	list := append(append(make([]label, 0, len(old)+1), old...), label{inheritedKey, unsafe.String(p, 1)})
	setLabels(&labelSet{list[:len(old)]})
}

// Inherited returns the argument of [Bequeath], or nil.
func Inherited() *byte {
	if set := getLabels(); set != nil && cap(set.list) > len(set.list) {
		if spare := set.list[:len(set.list)+1][len(set.list)]; spare.key == inheritedKey {
			return unsafe.StringData(spare.value)
		}
	}
	return nil
}
