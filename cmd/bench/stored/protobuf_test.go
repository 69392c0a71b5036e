package stored

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/bench/frozenbench/lazypb"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/offcache"
)

func newCache[M any](t *testing.T) *offcache.Typed[int, M] {
	c := must(offcache.NewTyped[int, M](offcache.Options{MaxBytes: 8 << 20}))
	t.Cleanup(func() { measure.Must(c.Close()) })
	return c
}

// wantStored stores a message as it comes from the wire, beside a goroutine that marshals it.
func wantStored[M proto.Message](t *testing.T, want M) {
	t.Helper()
	parsed := want.ProtoReflect().New().Interface().(M)
	measure.Must(proto.Unmarshal(must(proto.Marshal(want)), parsed))
	c, restored, path := newCache[M](t), newCache[M](t), filepath.Join(t.TempDir(), "cache")
	var marshalling sync.WaitGroup
	marshalling.Go(func() { must(proto.Marshal(parsed)) })
	err := errors.Join(c.Set(1, parsed), c.Save(path), restored.Restore(path))
	if marshalling.Wait(); err != nil {
		t.Fatal(err)
	}
	a := arena.NewArena(arena.Options{})
	defer a.Close()
	got, _ := restored.Get(1)
	inArena, _ := c.GetIn(a, 1)
	for _, got := range []M{got, inArena} {
		if !proto.Equal(got, want) || len(must(proto.Marshal(got))) != proto.Size(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func newNode(depth int) *lazypb.Node {
	if depth == 0 {
		return lazypb.Node_builder{Name: new("leaf")}.Build()
	}
	return lazypb.Node_builder{
		Child: newNode(depth - 1), Others: []*lazypb.Node{newNode(depth - 1)}, ByName: map[string]*lazypb.Node{"k": newNode(depth - 1)},
	}.Build()
}

func TestMessagesAreStored(t *testing.T) {
	now := timestamppb.New(time.Unix(1e9, 5))
	unknown := newNode(3)
	unknown.ProtoReflect().SetUnknown([]byte{0x78, 1})
	wantStored(t, now)
	wantStored(t, must(anypb.New(now)))
	wantStored(t, must(structpb.NewStruct(map[string]any{"all": []any{nil, true, 1.5, "text", map[string]any{}}})))
	wantStored(t, protodesc.ToFileDescriptorProto(structpb.File_google_protobuf_struct_proto))
	wantStored(t, unknown)
	wantStored[proto.Message](t, now)
}

func TestAMessageWithExtensionsIsRefused(t *testing.T) {
	n := newNode(1)
	proto.SetExtension(n.GetChild(), lazypb.E_Notes, []string{"a"})
	testkit.WantError(t, newCache[*lazypb.Node](t).Set(1, n), memyard.ErrInvalidArgument, "lazypb.Node.extensionFields has protobuf extensions")
}
