package bytechain_test

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/internal/testkit"
)

// A recorder is an allocator that notes what has been freed.
type recorder struct{ freed []testkit.AddressRange }

func (r *recorder) TryAlloc(n int) ([]byte, error) { return make([]byte, n), nil }
func (r *recorder) Free(b []byte)                  { r.freed = append(r.freed, testkit.RangeOf(b)) }

func TestReaderKeepsNoPointerToFreedMemory(t *testing.T) {
	for name, drop := range map[string]func(*bytechain.Chain){
		"Release":  (*bytechain.Chain).Release,
		"Discard":  func(c *bytechain.Chain) { c.Discard(c.Len()) },
		"Truncate": func(c *bytechain.Chain) { c.Truncate(0) },
		"Flatten":  func(c *bytechain.Chain) { _, _ = c.Flatten() },
	} {
		for _, later := range []int{1, 50} { // 50 segments move the list to a larger array
			from := new(recorder)
			c := bytechain.New(from)
			c.Adopt([]byte("abcd"), from)
			r := c.NewReader()
			if b, err := r.ReadByte(); b != 'a' || err != nil {
				t.Fatal(b, err)
			}
			for range later {
				c.Adopt([]byte("efgh"), from)
			}
			if drop(c); len(from.freed) != 1+later || testkit.PointsInto(r, from.freed...) {
				t.Errorf("%s freed %d of %d blocks, or left the reader pointing at one", name, len(from.freed), 1+later)
			}
		}
	}
}

func TestReaderFollowsSegmentsThatMove(t *testing.T) {
	for discarded := range 12 {
		var c bytechain.Chain
		for range discarded + 1 {
			c.Borrow([]byte{0, 1, 2})
		}
		c.Discard(3 * discarded)
		r := c.NewReader()
		for i := range byte(80) {
			if b, err := r.ReadByte(); b != i || err != nil {
				t.Fatalf("byte %d is %d: %v", i, b, err)
			}
			c.Borrow([]byte{3*i + 3, 3*i + 4, 3*i + 5})
		}
	}
}

type wrapper struct{ net.Conn }

func TestWriteToSendsOneDatagramOrFails(t *testing.T) {
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // t.TempDir is too long for a socket's name
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for network, address := range map[string]string{"udp": "127.0.0.1:0", "unixgram": filepath.Join(dir, "s")} {
		t.Run(network, func(t *testing.T) {
			server, err := net.ListenPacket(network, address)
			if err != nil {
				t.Skip(err)
			}
			defer server.Close()
			conn, err := net.Dial(network, server.LocalAddr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			for _, client := range []net.Conn{conn, wrapper{conn}} {
				checkDatagrams(t, client, server)
			}
		})
	}
}

func checkDatagrams(t *testing.T, client net.Conn, server net.PacketConn) {
	var c bytechain.Chain
	for piece := make([]byte, 8<<10); c.Len() < 20<<20; {
		c.Borrow(piece)
	}
	if n, err := c.WriteTo(client); n != 0 || err == nil {
		t.Fatalf("%T took %d bytes of an impossible datagram: %v", client, n, err)
	}
	for _, segments := range []int{1, 2, 1100} {
		c.Release()
		for i := range segments {
			c.Borrow([]byte{byte(i)})
		}
		if n, err := c.WriteTo(client); n != int64(segments) || err != nil {
			t.Fatalf("%T took %d of %d bytes: %v", client, n, segments, err)
		}
		got := make([]byte, 16<<10)
		if n, _, err := server.ReadFrom(got); err != nil || !bytes.Equal(got[:n], c.AppendTo(nil)) {
			t.Fatalf("%d segments through %T gave a datagram of %d bytes: %v", segments, client, n, err)
		}
	}
}

// A streamOverUDP has no connection inside, and maybe an address.
type streamOverUDP struct {
	net.Conn
	got        bytes.Buffer
	hasAddress bool
}

func (s *streamOverUDP) Write(b []byte) (int, error) { return s.got.Write(b) }

func (s *streamOverUDP) LocalAddr() net.Addr {
	if s.hasAddress {
		return new(net.UDPAddr)
	}
	return s.Conn.LocalAddr()
}

func TestWriteToGivesAStreamEverything(t *testing.T) {
	var c bytechain.Chain
	c.Borrow(make([]byte, 16<<20-1))
	c.Borrow([]byte("abc"))
	for _, hasAddress := range []bool{false, true} {
		s := &streamOverUDP{hasAddress: hasAddress}
		if n, err := c.WriteTo(s); n != int64(c.Len()) || err != nil || s.got.Len() != c.Len() || !bytes.HasSuffix(s.got.Bytes(), []byte("\x00abc")) {
			t.Errorf("wrote %d of %d bytes: %v", n, c.Len(), err)
		}
	}
}

func TestNilChainOrReaderSaysWhatToDo(t *testing.T) {
	for _, receiver := range []any{(*bytechain.Chain)(nil), (*bytechain.Reader)(nil)} {
		for method, call := range reflect.ValueOf(receiver).Methods() {
			var args []reflect.Value
			for in := range call.Type().Ins() {
				if args = append(args, reflect.New(in).Elem()); in.Kind() == reflect.Int {
					args[len(args)-1].SetInt(1)
				}
			}
			t.Run(method.Name, func(t *testing.T) {
				_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { call.Call(args) })
			})
		}
	}
}
