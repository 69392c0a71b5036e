package bytecursor

import (
	"net"
	"slices"
	"strings"
)

const (
	// mostGathered is more than any socket takes as one datagram.
	mostGathered = 16 << 20

	// mostKept is the largest gathering buffer that stays in the pool. It holds any
	// UDP datagram.
	mostKept = 64 << 10
)

// sendsDatagrams reports whether each write to conn is a message of its own. It
// goes by the addresses, which a wrapper of a connection passes on.
func sendsDatagrams(conn net.Conn) (sends bool) {
	switch conn.(type) {
	case *net.TCPConn:
		return false
	case *net.UDPConn, *net.IPConn:
		return true
	}
	// A type that embeds a nil net.Conn and has only its own Write is a stream.
	defer func() { _ = recover() }()
	return isDatagramAddress(conn.LocalAddr()) || isDatagramAddress(conn.RemoteAddr())
}

func isDatagramAddress(address net.Addr) bool {
	if unix, ok := address.(*net.UnixAddr); address == nil || ok && unix == nil {
		return false
	}
	network := address.Network()
	return strings.HasPrefix(network, "udp") || strings.HasPrefix(network, "ip") || network == "unixgram" || network == "unixpacket"
}

// writeDatagram copies the total bytes of v.pieces into one write. A vectored write
// would not do: package net splits one of over 1,024 pieces, and a wrapper gets a
// call for each piece.
//
// Beyond mostGathered there are several writes. A socket refuses the first, and a
// stream that runs over UDP takes them all.
func (v *vector) writeDatagram(conn net.Conn, total int) (written int64, err error) {
	size := min(total, mostGathered)
	buffer := slices.Grow(v.gathered[:0], size)[:size]
	if size <= mostKept {
		v.gathered = buffer
	}
	for from := (Position{}); written < int64(total); {
		part := buffer[:from.Read(v.pieces, buffer)]
		n, err := conn.Write(part)
		if written += int64(n); err != nil || n < len(part) {
			return written, err
		}
	}
	return written, nil
}
