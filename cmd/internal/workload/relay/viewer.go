package relay

import (
	"errors"
	"hash/crc32"
	"net"
	"sync"
	"sync/atomic"
)

// A viewer is the server's end of one connection, with the goroutine that writes
// to it.
type viewer struct {
	id           uint32
	conn, remote *net.TCPConn
	player       *player // nil for the viewer who stalls

	mu      sync.Mutex
	pending queue        // guarded by mu
	queued  atomic.Int64 // bytes pending or being written
	wake    chan struct{}
	running sync.WaitGroup
}

func connect(listener *net.TCPListener, id uint32, from store, stalls bool) (*viewer, error) {
	address, _ := listener.Addr().(*net.TCPAddr)
	remote, err := net.DialTCP("tcp4", nil, address)
	if err != nil {
		return nil, err
	}
	conn, err := listener.AcceptTCP()
	if err != nil {
		return nil, errors.Join(err, remote.Close())
	}
	v := &viewer{id: id, conn: conn, remote: remote, pending: from.newQueue(), wake: make(chan struct{}, 1)}
	if stalls {
		// Or the kernel would take in megabytes before the server noticed.
		_, _ = conn.SetWriteBuffer(8<<10), remote.SetReadBuffer(8<<10)
	} else {
		v.player = &player{expect: make(chan int, 1), received: make(chan receipt, 1)}
		v.running.Go(func() { v.player.run(remote) })
	}
	v.running.Go(func() { v.send(from.newQueue()) })
	return v, nil
}

// enqueue adds header and the store's current packet, of size bytes.
func (v *viewer) enqueue(header []byte, size int) error {
	v.mu.Lock()
	err := v.pending.add(header)
	if err == nil {
		v.queued.Add(int64(len(header) + size))
	}
	v.mu.Unlock()
	select {
	case v.wake <- struct{}{}:
	default:
	}
	return err
}

// send writes all that is pending in one call, while more is queued behind it.
func (v *viewer) send(writing queue) {
	defer v.conn.Close() // which tells the player of a failed write
	for range v.wake {
		v.mu.Lock()
		writing, v.pending = v.pending, writing
		v.mu.Unlock()
		n, err := writing.WriteTo(v.conn)
		writing.Release()
		if err != nil {
			return
		}
		v.queued.Add(-n)
	}
}

func (v *viewer) close() {
	_, _ = v.conn.Close(), v.remote.Close()
	close(v.wake)
	if v.player != nil {
		close(v.player.expect)
	}
	v.running.Wait()
	v.pending.Release()
}

// A player is the client of a viewer. It reads as many bytes as it is told to
// expect, and answers with their checksum.
type player struct {
	expect   chan int
	received chan receipt
}

type receipt struct {
	tally
	err error
}

type playerBuffer [16 << 10]byte

// playerBuffers keeps the clients' garbage out of the server's figures.
var playerBuffers = sync.Pool{New: func() any { return new(playerBuffer) }}

func (p *player) run(conn net.Conn) {
	table := crc32.MakeTable(crc32.Castagnoli)
	buffer, _ := playerBuffers.Get().(*playerBuffer)
	defer playerBuffers.Put(buffer)
	for left := range p.expect {
		var r receipt
		for left > 0 && r.err == nil {
			var n int
			n, r.err = conn.Read(buffer[:min(left, len(buffer))])
			r.checksum = crc32.Update(r.checksum, table, buffer[:n])
			r.bytes += int64(n)
			left -= n
		}
		p.received <- r
	}
}
