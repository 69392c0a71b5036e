package adaptbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/cmd/bench/measure"
)

const (
	grpcDefault = "gRPC's default"
	grpcOurs    = "grpcmem.Pool"
	grpcOffHeap = "grpcmem, off-heap"
)

var overGRPC = []measure.Ratio{measure.Over(grpcOurs, grpcDefault), measure.Over(grpcOffHeap, grpcDefault)}

func bufferPool(side string) mem.BufferPool {
	if side == grpcDefault {
		return mem.DefaultBufferPool()
	}
	return grpcmem.New(nil, grpcmem.Options{FreeDropped: side == grpcOffHeap})
}

func grpcBuffers(r *measure.Report) {
	r.Note("Get a zeroed buffer, write a byte to every 4 KiB of it and put it back. gRPC's pool clears the whole of " +
		"a buffer of its next size, which is 4, 16 or 32 KiB or 1 MiB, and keeps none much over 2 MiB.")
	var columns []measure.Column
	for _, size := range []int{4 << 10, 16 << 10, 64 << 10, 1 << 20, 3 << 20} {
		side := func(name string) measure.Side {
			pool := bufferPool(name)
			return measure.PerOp(name, (256<<20)/size, func(ops int) {
				for range ops {
					buf := pool.Get(size)
					touch(*buf)
					pool.Put(buf)
				}
			})
		}
		columns = append(columns, r.Compare(fmt.Sprintf("%d KiB (ns)", size>>10), side(grpcDefault), side(grpcOurs), side(grpcOffHeap)))
	}
	r.Show(columns, overGRPC...)
}

const callers = 16

func grpcCalls(r *measure.Report) {
	r.Note("%d callers make unary calls with protobuf messages to an echo server on loopback, in the same process, and check each reply. "+
		"Each pool is set as gRPC's default.", callers)
	for _, size := range []int{4 << 10, 64 << 10, 1 << 20} {
		series := r.Interleave([]string{grpcDefault, grpcOurs, grpcOffHeap}, func(side string) measure.Values {
			return r.Child("calls", side, strconv.Itoa(size))
		})
		call := series.Column(fmt.Sprintf("A call of %d KiB (ns)", size>>10), nanos)
		r.Show([]measure.Column{call, series.PeakRSS(), series.Collections()}, overGRPC...)
	}
}

func callsChild(args []string) measure.Values {
	experimental.SetDefaultBufferPool(bufferPool(args[0]))
	size, err := strconv.Atoi(args[1])
	measure.Must(err)
	service, err := startEcho()
	measure.Must(err)
	defer service.stop()
	callsEach := (200 << 20) / (size + 16<<10) / callers
	return measureProcess(callers*callsEach, func() {
		var wg sync.WaitGroup
		for caller := range callers {
			wg.Go(func() {
				payload := bytes.Repeat([]byte{byte(caller)}, size)
				for range callsEach {
					measure.Must(service.call(context.Background(), payload))
				}
			})
		}
		wg.Wait()
	})
}

// An echo is a server on loopback that sends each message back, and its client.
type echo struct {
	server *grpc.Server
	conn   *grpc.ClientConn
}

var echoStream = grpc.StreamDesc{StreamName: "Stream", Handler: serveStream, ServerStreams: true, ClientStreams: true}

func startEcho() (*echo, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "Echo",
		Methods:     []grpc.MethodDesc{{MethodName: "Unary", Handler: serveUnary}},
		Streams:     []grpc.StreamDesc{echoStream},
	}, nil)
	go func() { _ = server.Serve(listener) }() // a failure shows in the calls
	return &echo{server, conn}, nil
}

func (e *echo) stop() {
	e.conn.Close()
	e.server.GracefulStop()
}

func (e *echo) call(ctx context.Context, payload []byte, options ...grpc.CallOption) error {
	var reply wrapperspb.BytesValue
	if err := e.conn.Invoke(ctx, "/Echo/Unary", wrapperspb.Bytes(payload), &reply, options...); err != nil {
		return err
	}
	if !bytes.Equal(reply.Value, payload) {
		return fmt.Errorf("the reply to %d bytes differs", len(payload))
	}
	return nil
}

//nolint:revive // gRPC fixes the order of the parameters.
func serveUnary(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	message := new(wrapperspb.BytesValue)
	return message, decode(message)
}

func serveStream(_ any, stream grpc.ServerStream) error {
	for {
		var message wrapperspb.BytesValue
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}
