package frozenbench

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/frozenbench/lazypb"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/frozen"
)

// checked fails the test if the library stores a pointer where the collector cannot see it.
func checked(t *testing.T) frozen.Options {
	return frozen.Options{Writable: true, Debug: memyard.Debug{GuardEvery: 1, Report: func(err error) { panic(t.Name() + ": " + err.Error()) }}}
}

// decoded returns a message like m that nothing has read yet.
func decoded[M proto.Message](m M) M {
	wire, err := proto.Marshal(m)
	measure.Must(err)
	fresh := m.ProtoReflect().New().Interface().(M)
	measure.Must(proto.Unmarshal(wire, fresh))
	return fresh
}

// behavesLike reads a frozen message in every way, from several goroutines.
func behavesLike(t *testing.T, got, want proto.Message) {
	for range 3 {
		runtime.GC()
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() {
				clone := proto.Clone(got)
				text, err := protojson.Marshal(got)
				if !proto.Equal(got, want) || !proto.Equal(decoded(got), want) || !proto.Equal(clone, want) || err != nil || len(text) == 0 {
					t.Errorf("got %v, want %v", got, want)
				}
				proto.Merge(clone, got) // a clone can be changed
			})
		}
		readers.Wait()
	}
}

func everyCopy[M proto.Message](t *testing.T, want M, canBeSaved bool, getters func(M) bool) {
	copied, err := frozen.Copy(decoded(want), checked(t))
	measure.Must(err)
	copies := []M{copied, frozen.Thaw(copied)}
	path := filepath.Join(t.TempDir(), "message")
	if err := frozen.Save(path, decoded(want)); canBeSaved {
		measure.Must(err)
		loaded, err := frozen.Load[M](path, checked(t))
		measure.Must(err)
		copies = append(copies, loaded)
	} else if !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("Save gave %v", err)
	}
	for _, m := range copies {
		if !getters(m) {
			t.Errorf("the getters of %v are wrong", m)
		}
		behavesLike(t, m, want)
	}
}

func TestOpenMessages(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto)
	everyCopy(t, file, true, func(f *descriptorpb.FileDescriptorProto) bool {
		return f.GetMessageType()[0].GetName() == "FileDescriptorSet" && f.GetOptions().GetJavaPackage() == "com.google.protobuf"
	})
	if _, err := frozen.Copy(file, frozen.Options{}); err == nil || !strings.Contains(err.Error(), "Options.Writable") {
		t.Errorf("without Writable, Copy gave %v", err)
	}
}

func TestMapsAndOneofs(t *testing.T) {
	frozen.Register[*structpb.Value_NumberValue]()
	frozen.Register[*structpb.Value_StringValue]()
	frozen.Register[*structpb.Value_ListValue]()
	s, err := structpb.NewStruct(map[string]any{"a": 1, "b": []any{"x", 2}})
	measure.Must(err)
	everyCopy(t, s, true, func(s *structpb.Struct) bool {
		return s.GetFields()["b"].GetListValue().GetValues()[0].GetStringValue() == "x"
	})
}

func newLazyNode(depth int) *lazypb.Node {
	if depth == 0 {
		return lazypb.Node_builder{Name: new("leaf")}.Build()
	}
	return lazypb.Node_builder{
		Child: newLazyNode(depth - 1), Others: []*lazypb.Node{newLazyNode(depth - 1)}, ByName: map[string]*lazypb.Node{"k": newLazyNode(depth - 1)},
	}.Build()
}

func TestLazyFields(t *testing.T) {
	everyCopy(t, newLazyNode(3), true, func(n *lazypb.Node) bool {
		return n.GetChild().GetOthers()[0].GetByName()["k"].GetName() == "leaf"
	})
}

func TestExtensionsAndUnknownFields(t *testing.T) {
	n := newLazyNode(1)
	n.SetData([]byte("data"))
	proto.SetExtension(n, lazypb.E_Extra, newLazyNode(2))
	proto.SetExtension(n, lazypb.E_Notes, []string{"a", "b"})
	n.ProtoReflect().SetUnknown([]byte{0x78, 1})
	everyCopy(t, n, false, func(n *lazypb.Node) bool {
		extra := proto.GetExtension(n, lazypb.E_Extra).(*lazypb.Node)
		return extra.GetChild().GetChild().GetName() == "leaf" && string(n.GetData()) == "data"
	})
}
