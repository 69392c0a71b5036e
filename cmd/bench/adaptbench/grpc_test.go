package adaptbench

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

func TestGRPCPutsBackEveryOffHeapBuffer(t *testing.T) {
	heap := malloc.NewHeap(malloc.Options{})
	defer heap.Close()
	pool := grpcmem.New(heap, grpcmem.Options{FreeDropped: true})
	for length, cut := range map[int]int{32 << 10: 10, 1: 1, 1024: 1024, 1025: 1025} {
		buf := pool.Get(length)
		if offHeap := heap.Stats().Live > 0; offHeap == mem.IsBelowBufferPoolingThreshold(length) {
			t.Errorf("the pool and gRPC disagree on whether %d bytes are pooled", length)
		}
		*buf = (*buf)[:cut]
		mem.NewBuffer(buf, pool).Free()
		if live := heap.Stats().Live; live != 0 {
			t.Fatalf("%d bytes of %d are live", live, length)
		}
	}
}

// withEcho runs body in a process of its own, where gRPC's default pool can be set.
func withEcho(t *testing.T, o grpcmem.Options, body func(*echo, *malloc.Heap)) {
	testkit.Isolate(t, func() {
		heap := malloc.NewHeap(malloc.Options{})
		experimental.SetDefaultBufferPool(grpcmem.New(heap, o))
		service, err := startEcho()
		must(t, err)
		defer service.stop()
		body(service, heap)
	})
}

func awaitNothingLive(t *testing.T, heap *malloc.Heap) {
	t.Helper()
	if heap.Stats().Allocs == 0 {
		t.Fatal("gRPC did not use the pool")
	}
	testkit.Eventually(t, "no off-heap byte is live", func() bool {
		runtime.GC()
		return heap.Stats().Live == 0
	})
}

var messageSizes = []int{0, 1, 1016, 1021, 1022, 1025, 16 << 10, 100_000, 3 << 20}

func randomBytes(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(b) // never fails
	return b
}

// bothWays is withEcho in Go memory, and then off-heap, where nothing may stay live.
func bothWays(t *testing.T, body func(*testing.T, *echo)) {
	t.Run("default", func(t *testing.T) {
		withEcho(t, grpcmem.Options{}, func(service *echo, _ *malloc.Heap) { body(t, service) })
	})
	t.Run("FreeDropped", func(t *testing.T) {
		withEcho(t, grpcmem.Options{FreeDropped: true}, func(service *echo, heap *malloc.Heap) {
			body(t, service)
			awaitNothingLive(t, heap)
		})
	})
}

func TestGRPCUnaryCalls(t *testing.T) {
	bothWays(t, func(t *testing.T, service *echo) {
		var wg sync.WaitGroup
		for caller, options := range [][]grpc.CallOption{nil, nil, nil, {grpc.UseCompressor(gzip.Name)}} {
			wg.Go(func() {
				for _, size := range messageSizes {
					if err := service.call(t.Context(), randomBytes(caller, size), options...); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestGRPCStreams(t *testing.T) {
	bothWays(t, func(t *testing.T, service *echo) {
		stream, err := service.conn.NewStream(t.Context(), &echoStream, "/Echo/Stream")
		must(t, err)
		sent := make(chan error, 1)
		go func() {
			var err error
			for i, size := range messageSizes {
				err = errors.Join(err, stream.SendMsg(wrapperspb.Bytes(randomBytes(i, size))))
			}
			sent <- errors.Join(err, stream.CloseSend())
		}()
		var reply wrapperspb.BytesValue
		for i, size := range messageSizes {
			must(t, stream.RecvMsg(&reply))
			if !bytes.Equal(reply.Value, randomBytes(i, size)) {
				t.Errorf("the reply to %d bytes differs", size)
			}
		}
		must(t, <-sent)
		if err := stream.RecvMsg(&reply); !errors.Is(err, io.EOF) {
			t.Fatalf("the stream ended with %v", err)
		}
	})
}

// abandonStreams cancels streams whose replies have begun to arrive and are unread.
func abandonStreams(t *testing.T, service *echo) {
	for i := range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := service.conn.NewStream(ctx, &echoStream, "/Echo/Stream")
		must(t, err)
		for range 3 {
			must(t, stream.SendMsg(wrapperspb.Bytes(randomBytes(i, 10_000))))
		}
		must(t, stream.RecvMsg(new(wrapperspb.BytesValue)))
		must(t, service.call(t.Context(), randomBytes(i, 20_000)))
		cancel()
		if i%10 == 0 {
			runtime.GC()
		}
	}
}

func TestGRPCCancelledStreamsLeaveNothingWithFreeDropped(t *testing.T) {
	withEcho(t, grpcmem.Options{FreeDropped: true}, func(service *echo, heap *malloc.Heap) {
		abandonStreams(t, service)
		// A connection refers to the last data frame that it read, and that may be a
		// late reply to a cancelled stream. Only another frame makes it let go.
		testkit.Eventually(t, "no off-heap byte is live", func() bool {
			must(t, service.call(t.Context(), []byte("too small for the pool")))
			runtime.GC()
			return heap.Stats().Live == 0
		})
		if heap.Stats().Allocs == 0 {
			t.Fatal("gRPC did not use the pool")
		}
	})
}

func TestGRPCCancelledStreamsLeaveNothingByDefault(t *testing.T) {
	withEcho(t, grpcmem.Options{}, func(service *echo, heap *malloc.Heap) {
		abandonStreams(t, service)
		if service.stop(); heap.Stats().Committed != 0 {
			t.Errorf("the heap has %+v", heap.Stats())
		}
	})
}
