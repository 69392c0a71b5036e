package bytecursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// split cuts flat into segments of 0 to 4 bytes.
func split(random *rand.Rand, flat []byte) (list [][]byte) {
	for len(flat) > 0 || random.IntN(2) == 0 {
		n := min(random.IntN(5), len(flat))
		list, flat = append(list, flat[:n]), flat[n:]
	}
	return list
}

func TestPositionMatchesAnOffsetInAFlatSlice(t *testing.T) {
	flat := []byte("abcdefghijklmnopqrstuvwxyz")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		list := split(random, flat)
		var p Position
		at := 0
		for range 100 {
			n := random.IntN(12)
			want := flat[at:min(at+n, len(flat))]
			var ok bool
			switch random.IntN(5) {
			case 0:
				ok = p.Skip(list, n) == len(want)
				at += len(want)
			case 1:
				got := make([]byte, n)
				ok = bytes.Equal(got[:p.Read(list, got)], want)
				at += len(want)
			case 2:
				got := p.Next(list, n+1)
				ok = bytes.HasPrefix(flat[at:], got) && (len(got) == 0) == (at == len(flat)) && cap(got) <= n+1
				at += len(got)
			default:
				if ok = p.Back(list, n) == (n <= at); n <= at {
					at -= n
				}
			}
			var rest bytes.Buffer
			if _, err := Write(&rest, list, p, math.MaxInt); !ok || err != nil || !bytes.Equal(rest.Bytes(), flat[at:]) {
				t.Fatalf("seed %d at %d: result right: %v; the rest is %q, %v", seed, at, ok, rest.Bytes(), err)
			}
		}
	}
}

func TestPositionResumesAfterRunningDry(t *testing.T) {
	list := [][]byte{[]byte("a")}
	var p Position
	p.Skip(list, 5)
	list[0] = []byte("ab")
	list = append(list, nil, []byte("c"))
	got := make([]byte, 5)
	if got = got[:p.Read(list, got)]; string(got) != "bc" {
		t.Errorf("read %q, want bc", got)
	}
}

func TestUvarint(t *testing.T) {
	more := bytes.Repeat([]byte{0x80}, 9)
	random := rand.New(rand.NewPCG(1, 0))
	for shift := range 65 {
		want := uint64(math.MaxUint64) >> shift
		encoded := binary.AppendUvarint(nil, want)
		list := split(random, slices.Concat(encoded, more))
		if got, size, err := Uvarint(list, Position{}, math.MaxInt); got != want || size != len(encoded) || err != nil {
			t.Errorf("%x gave %d, %d, %v", encoded, got, size, err)
		}
		if _, _, err := Uvarint(list, Position{}, len(encoded)-1); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%x cut short gave %v", encoded, err)
		}
	}
	for _, last := range [][]byte{{2}, {0x80}, {0x80, 0}} {
		if _, _, err := Uvarint(split(random, slices.Concat(more, last)), Position{}, math.MaxInt); !errors.Is(err, ErrOverflow) {
			t.Errorf("a tenth byte of %x gave %v", last, err)
		}
	}
}

type oneByteWriter struct{}

func (oneByteWriter) Write([]byte) (int, error) { return 1, nil }

func TestWriteStopsAtAShortWrite(t *testing.T) {
	list := [][]byte{[]byte("a"), []byte("bc"), []byte("d")}
	if n, err := Write(oneByteWriter{}, list, Position{}, 4); n != 2 || !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %d, %v", n, err)
	}
}

// Each write to a UDP socket is one datagram, which shows how many there were.
func TestWriteToAConnectionIsOneCallWithoutAllocation(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Skip(err)
	}
	defer server.Close()
	client, err := net.Dial("udp", server.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	list := [][]byte{[]byte("ab"), nil, []byte("cd"), []byte("ef")}
	allocs := testing.AllocsPerRun(10, func() {
		if n, err := Write(client, list, Position{Offset: 1}, 4); n != 4 || err != nil {
			t.Fatalf("got %d, %v", n, err)
		}
	})
	if allocs != 0 && !xunsafe.RaceEnabled {
		t.Errorf("%v allocations a write", allocs)
	}
	got := make([]byte, 10)
	_ = server.SetReadDeadline(time.Now().Add(time.Minute))
	if n, _, err := server.ReadFrom(got); string(got[:n]) != "bcde" {
		t.Errorf("the first datagram is %q, %v", got[:n], err)
	}
}
