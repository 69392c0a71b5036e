package bytechain

import (
	"io"
	"net"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

type countedAllocator interface {
	memyard.Allocator
	Stats() memyard.Stats
	Close() error
}

func closeWithoutLeaks(t *testing.T, a countedAllocator) {
	if live := a.Stats().Live; live != 0 {
		t.Errorf("%T has %d live bytes", a, live)
	}
	_ = a.Close()
}

func TestChainsOnTheRealAllocators(t *testing.T) {
	for _, a := range []countedAllocator{bytepool.New(bytepool.Options{}), malloc.NewHeap(malloc.Options{})} {
		for seed := range uint64(30) {
			runModel(t, seed, a)
		}
		closeWithoutLeaks(t, a)
	}
}

func TestUnusedRoomGoesBackToAPool(t *testing.T) {
	pool := bytepool.New(bytepool.Options{})
	defer closeWithoutLeaks(t, pool)
	packet, viewer := New(pool), New(pool)
	room, _ := packet.Reserve(16 << 10)
	packet.Commit(copy(room, "arrived"))
	viewer.AppendShared(packet)
	packet.Release()
	if live := pool.Stats().Live; live != 7 || viewer.Held() != 7 {
		t.Errorf("7 bytes pin %d, and Held says %d", live, viewer.Held())
	}
	wantBytes(t, viewer, "arrived")
	viewer.Release()
}

func TestRelayingAPacketAllocatesNothing(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("sync.Pool drops entries under the race detector")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Skip(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	pool := bytepool.New(bytepool.Options{})
	defer closeWithoutLeaks(t, pool)
	packet, out, got := New(pool), New(pool), make([]byte, 11)
	allocs := testing.AllocsPerRun(200, func() {
		_, _ = packet.WriteString("payload")
		out.AppendShared(packet)
		packet.Release()
		_ = out.Prepend([]byte("hdr:"))
		if _, err := out.WriteTo(conn); err != nil {
			t.Fatal(err)
		}
		out.Release()
		if _, err := io.ReadFull(client, got); err != nil || string(got) != "hdr:payload" {
			t.Fatalf("the viewer got %q, %v", got, err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations a packet", allocs)
	}
}
