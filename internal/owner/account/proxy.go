package account

import "github.com/memyard/memyard"

// A Proxy is embedded by an allocator that belongs to one goroutine, and is a way into one
// that any may call. A budget trims owners from other goroutines, so an owner that is given
// the first as its Backing uses the second.
type Proxy struct{ self, shared memyard.Allocator }

// NewProxy returns the Proxy to embed in self.
func NewProxy(self, shared memyard.Allocator) Proxy { return Proxy{self, shared} }

func (p *Proxy) asProxy() *Proxy { return p }

// behindProxy leaves a user's wrapper of a proxy alone, since its methods must be called.
func behindProxy(a memyard.Allocator) memyard.Allocator {
	if p, ok := a.(interface{ asProxy() *Proxy }); ok && p.asProxy().self == a {
		return p.asProxy().shared
	}
	return a
}
