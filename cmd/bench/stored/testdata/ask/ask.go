// Package ask reads values of real libraries. It has no code that builds one.
package ask

import (
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/gaissmai/bart"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/yl2chen/cidranger"
	"golang.org/x/text/language"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/offmap"
)

// A Login is a value as services cache it.
type Login struct {
	Claims   map[string]any
	Expires  *timestamppb.Timestamp
	Language language.Tag
}

// Bitmap asks a bitmap for its members.
func Bitmap(b *roaring.Bitmap) string {
	return fmt.Sprint(b.GetCardinality(), b.Contains(7), b.Contains(1<<16+5), b.Contains(5<<16+900), b.Maximum(), b.Rank(1<<20))
}

// Routes looks addresses up.
func Routes(t *bart.Table[int]) (answer string) {
	for i := range 256 {
		answer += fmt.Sprint(t.Lookup(netip.AddrFrom4([4]byte{10, byte(i), byte(i), 1})))
	}
	return answer
}

// Ranger looks addresses up.
func Ranger(r cidranger.Ranger) (answer string) {
	for i := range 256 {
		entries, err := r.ContainingNetworks(net.IPv4(10, byte(i), byte(i), 1))
		for _, entry := range entries {
			answer += fmt.Sprint(entry.Network(), err)
		}
	}
	return answer
}

// Module prints a policy.
func Module(m *ast.Module) string { return m.String() }

// Struct prints a message as Go's values.
func Struct(v *structpb.Value) string { return fmt.Sprint(v.AsInterface()) }

// Claims prints a login.
func Claims(l Login) string {
	return fmt.Sprintf("%#v %v %v", l.Claims, l.Expires.AsTime().Format(time.RFC3339Nano), l.Language)
}

// Files asks what a frozen file holds, and what a map's file holds if there is one.
func Files[T any](ask func(T) string, paths []string) {
	show := func(v T, err error) {
		if err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(ask(v))
		}
	}
	show(frozen.Load[T](paths[0], frozen.Options{Writable: true}))
	for _, path := range paths[1:] {
		m := offmap.NewConcurrent[int, T](offmap.Options{})
		err := m.Restore(path)
		v, _ := m.Get(1)
		show(v, err)
	}
}
