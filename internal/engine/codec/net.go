package codec

import (
	"encoding/binary"
	"math"
	"net/netip"
	"net/url"
)

// The first byte of an address.
const (
	addrZero = iota
	addrV4
	addrV6
	addrZoned
)

func appendAddr(dst []byte, a netip.Addr) []byte {
	b := a.As16()
	switch {
	case !a.IsValid():
		return append(dst, addrZero)
	case a.Is4():
		return append(append(dst, addrV4), b[12:]...)
	case a.Zone() == "":
		return append(append(dst, addrV6), b[:]...)
	default:
		return appendString(append(append(dst, addrZoned), b[:]...), a.Zone())
	}
}

func (r *fieldReader) addr() (a netip.Addr) {
	switch r.number(addrZoned) {
	case addrV4:
		a, _ = netip.AddrFromSlice(r.take(4))
	case addrV6:
		a, _ = netip.AddrFromSlice(r.take(16))
	case addrZoned:
		a, _ = netip.AddrFromSlice(r.take(16))
		a = a.WithZone(string(r.bytes()))
	}
	return a
}

func readAddr(src []byte) (netip.Addr, int, error) {
	r := fieldReader{src: src}
	return result(&r, r.addr())
}

func appendAddrPort(dst []byte, a netip.AddrPort) []byte {
	return binary.AppendUvarint(appendAddr(dst, a.Addr()), uint64(a.Port()))
}

func readAddrPort(src []byte) (netip.AddrPort, int, error) {
	r := fieldReader{src: src}
	return result(&r, netip.AddrPortFrom(r.addr(), uint16(r.number(math.MaxUint16))))
}

func appendPrefix(dst []byte, p netip.Prefix) []byte {
	return binary.AppendUvarint(appendAddr(dst, p.Addr()), uint64(p.Bits()+1)) // Bits is -1 if invalid
}

func readPrefix(src []byte) (netip.Prefix, int, error) {
	r := fieldReader{src: src}
	return result(&r, netip.PrefixFrom(r.addr(), int(r.number(128+1))-1))
}

// urlStrings lists the strings of u in their stored order. A URL is stored field by
// field, since String and Parse do not give every URL back.
func urlStrings(u *url.URL) [8]*string {
	return [...]*string{&u.Scheme, &u.Opaque, &u.Host, &u.Path, &u.RawPath, &u.RawQuery, &u.Fragment, &u.RawFragment}
}

func appendURL(dst []byte, u url.URL) []byte {
	for _, s := range urlStrings(&u) {
		dst = appendString(dst, *s)
	}
	return appendUserinfo(appendBool(appendBool(dst, u.OmitHost), u.ForceQuery), u.User)
}

func readURL(src []byte) (u url.URL, n int, err error) {
	r := fieldReader{src: src}
	var ends, lengths [8]int
	for i := range ends {
		lengths[i] = len(r.bytes())
		ends[i] = r.at
	}
	text := string(src[:r.at]) // one allocation for all eight
	for i, s := range urlStrings(&u) {
		*s = text[ends[i]-lengths[i] : ends[i]]
	}
	u.OmitHost, u.ForceQuery, u.User = r.flag(), r.flag(), r.userinfo()
	return result(&r, u)
}

// The first byte of a Userinfo.
const (
	userNil = iota
	userName
	userNameAndPassword
)

func appendUserinfo(dst []byte, u *url.Userinfo) []byte {
	if u == nil {
		return append(dst, userNil)
	}
	if password, ok := u.Password(); ok {
		return appendString(appendString(append(dst, userNameAndPassword), u.Username()), password)
	}
	return appendString(append(dst, userName), u.Username())
}

func (r *fieldReader) userinfo() *url.Userinfo {
	switch r.number(userNameAndPassword) {
	case userName:
		return url.User(string(r.bytes()))
	case userNameAndPassword:
		return url.UserPassword(string(r.bytes()), string(r.bytes()))
	default:
		return nil
	}
}

func readUserinfo(src []byte) (*url.Userinfo, int, error) {
	r := fieldReader{src: src}
	return result(&r, r.userinfo())
}
