// Package randtype makes seeded random types and values, for tests of code that walks
// any Go value. Two values made from the same seed are equal under reflect.DeepEqual.
package randtype

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"reflect"
	"time"
	"unique"
	"unsafe"
)

// Package reflect cannot make recursive or named types, so these stand in for them.
type (
	// List is recursive through a pointer.
	List struct {
		Name string
		next *List //nolint:unused // set through reflection
	}

	// Tree is recursive through a slice, a map and an array of pointers.
	Tree struct {
		Kids   []Tree
		ByName map[string]Tree
		Pair   [2]*Tree
		Weight int16
	}

	// Label is a named string.
	Label string
)

var (
	keyLeaves = typesOf(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0),
		uint32(0), uint64(0), uintptr(0), float32(0), 0.0, complex64(0), complex128(0), struct{}{},
		"", "", "", Label(""), time.Time{}, netip.Addr{}, netip.AddrPort{}, netip.Prefix{}, unique.Handle[string]{})
	valueLeaves = typesOf(List{}, Tree{}, []byte{}, []string{}, map[string]string{}, big.Int{}, url.URL{})
)

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Type returns a type that nests at most depth levels above its leaves. It has no
// interface, function or channel.
func Type(r *rand.Rand, depth int) reflect.Type {
	if depth == 0 {
		return pick(r, pick(r, keyLeaves, keyLeaves, valueLeaves)...)
	}
	switch depth--; r.IntN(9) {
	case 0:
		return Type(r, 0)
	case 1:
		return reflect.PointerTo(Type(r, depth))
	case 2, 3:
		return reflect.SliceOf(Type(r, depth))
	case 4:
		return reflect.ArrayOf(r.IntN(4), Type(r, depth))
	case 5:
		return reflect.MapOf(KeyType(r, min(depth, 1)), Type(r, depth))
	default:
		return structOf(r, func() reflect.Type { return Type(r, r.IntN(depth+1)) })
	}
}

// KeyType returns a comparable type with no pointer of its own.
func KeyType(r *rand.Rand, depth int) reflect.Type {
	switch choice := r.IntN(5); {
	case depth == 0 || choice == 0:
		return pick(r, keyLeaves...)
	case choice == 1:
		return reflect.ArrayOf(r.IntN(4), KeyType(r, depth-1))
	default:
		return structOf(r, func() reflect.Type { return KeyType(r, r.IntN(depth)) })
	}
}

// structOf returns a struct with exported and unexported fields.
func structOf(r *rand.Rand, fieldType func() reflect.Type) reflect.Type {
	fields := make([]reflect.StructField, r.IntN(6))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: fieldType()}
		if r.IntN(3) == 0 {
			fields[i].Name, fields[i].PkgPath = fmt.Sprint("f", i), "example.com/random"
		}
	}
	return reflect.StructOf(fields)
}

// Value returns an addressable value of a type from [Type] or [KeyType]. It has no NaN,
// cycle or shared pointer, and its times are in UTC or Local.
func Value(r *rand.Rand, t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	fill(r, v, 4)
	return v
}

// fill sets v, which is zero. It follows at most depth pointers, slices and maps.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	if r.IntN(8) == 0 || fillStandard(r, v.Addr().Interface()) {
		return
	}
	bits := r.Uint64() >> r.IntN(64)
	switch t := v.Type(); {
	case t.Kind() == reflect.Bool:
		v.SetBool(bits&1 == 0)
	case v.CanInt():
		v.SetInt(int64(bits) * pick[int64](r, 1, -1))
	case v.CanUint():
		v.SetUint(bits)
	case v.CanFloat():
		v.SetFloat(r.NormFloat64())
	case v.CanComplex():
		v.SetComplex(complex(r.NormFloat64(), r.NormFloat64()))
	case t.Kind() == reflect.String:
		v.SetString(text(r))
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			// This view of an unexported field can be set.
			fill(r, reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem(), depth)
		}
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(r, v.Index(i), depth)
		}
	case depth > 0:
		fillReference(r, v, depth-1)
	}
}

func fillReference(r *rand.Rand, v reflect.Value, depth int) {
	switch t, n := v.Type(), r.IntN(4); t.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(r, v.Elem(), depth)
	case reflect.Slice:
		if t.Elem().Size() <= 8 && r.IntN(16) == 0 {
			n, depth = 120+r.IntN(16), 0 // about where a length needs a second byte
		}
		v.Set(reflect.MakeSlice(t, n, n+r.IntN(2)))
		for i := range n {
			fill(r, v.Index(i), depth)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range n {
			key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			fill(r, key, depth)
			fill(r, elem, depth)
			v.SetMapIndex(key, elem)
		}
	}
}

func fillStandard(r *rand.Rand, pointer any) (isStandard bool) {
	switch p := pointer.(type) {
	case *time.Time:
		*p = time.Unix(r.Int64N(1<<36)-1<<35, r.Int64N(1e9)).In(pick(r, time.UTC, time.Local))
	case *netip.Addr:
		*p = address(r)
	case *netip.AddrPort:
		*p = netip.AddrPortFrom(address(r), uint16(r.Uint32()))
	case *netip.Prefix:
		*p = netip.PrefixFrom(address(r), r.IntN(131)-1)
	case *unique.Handle[string]:
		*p = unique.Make(text(r))
	case *big.Int:
		p.Lsh(big.NewInt(r.Int64()-1<<62|1), r.UintN(100))
	case *url.URL:
		*p = url.URL{Scheme: text(r), Host: text(r), Path: text(r), RawQuery: text(r), ForceQuery: r.IntN(2) == 0,
			User: pick(r, nil, url.User(text(r)), url.UserPassword(text(r), text(r)))}
	default:
		return false
	}
	return true
}

func text(r *rand.Rand) string {
	b := make([]byte, pick(r, 0, 1, 2, r.IntN(20), r.IntN(20), r.IntN(200)))
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return string(b)
}

func address(r *rand.Rand) netip.Addr {
	var b [16]byte
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	v4, v6 := netip.AddrFrom4([4]byte(b[:4])), netip.AddrFrom16(b)
	return pick(r, v4, v6, v6.WithZone("eth0"), netip.AddrFrom16(v4.As16()))
}
