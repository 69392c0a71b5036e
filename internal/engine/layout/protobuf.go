package layout

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
)

// A generated protobuf message writes to itself in three ways when it is read.
//
//   - Marshal caches a size. That is a number, so it hides nothing from the collector.
//   - The first use stores a *MessageInfo in the field of type MessageState. That
//     points into a table which a variable of the generated package keeps alive for
//     good, so the collector need not see it.
//   - A getter of a lazy field stores what it decodes. So lazy fields are decoded
//     before the message is copied, and then no getter stores anything.
//
// Messages of gogo and of golang/protobuf 1.3 do only the first.

const protobufModule = "google.golang.org/protobuf/"

// lazyField is nil in a message that has no undecoded field.
const lazyField = "XXX_lazyUnmarshalInfo"

// A Message is a protobuf message in a value's own bytes, and one of its fields.
type Message struct {
	typ           reflect.Type
	offset, field uintptr // both from the start of the value
}

// MessageAround returns the message that declares a field.
func MessageAround(field shape.Part) Message {
	declared, _ := field.Parent.FieldByName(field.Name)
	return Message{field.Parent, field.Offset - declared.Offset, field.Offset}
}

func (c *compiler) addLazyMessage(state shape.Part) {
	c.l.Lazy, c.l.IsFollowed = append(c.l.Lazy, MessageAround(state)), true
}

// reflectionOf returns the protoreflect.Message of the message at p. The name of each
// method that is called this way is a constant, so that the linker keeps that one alone.
func (m Message) reflectionOf(p unsafe.Pointer) reflect.Value {
	return reflect.NewAt(m.typ, p).MethodByName("ProtoReflect").Call(nil)[0]
}

// DecodeLazyFields reads every field of the message in a value through its Range method,
// which is as safe beside other readers as a getter is.
func (m Message) DecodeLazyFields(value unsafe.Pointer) {
	if *(*unsafe.Pointer)(unsafe.Add(value, m.field)) == nil {
		return
	}
	each := m.reflectionOf(unsafe.Add(value, m.offset)).MethodByName("Range")
	goOn := reflect.MakeFunc(each.Type().In(0), func([]reflect.Value) []reflect.Value {
		return []reflect.Value{reflect.ValueOf(true)}
	})
	each.Call([]reflect.Value{goOn})
}

// CloneExtensions returns a deep copy of a message's map of extensions, whose values only
// the protobuf library can read. It merges a message that has nothing else into an empty one.
func (m Message) CloneExtensions(extensions unsafe.Pointer) unsafe.Pointer {
	from, to := reflect.New(m.typ).UnsafePointer(), reflect.New(m.typ).UnsafePointer()
	*(*unsafe.Pointer)(unsafe.Add(from, m.field-m.offset)) = extensions
	source := m.reflectionOf(from)
	merge := source.MethodByName("ProtoMethods").Call(nil)[0].Elem().FieldByName("Merge")
	input := reflect.New(merge.Type().In(0)).Elem()
	input.FieldByName("Source").Set(source)
	input.FieldByName("Destination").Set(m.reflectionOf(to))
	merge.Call([]reflect.Value{input})
	return *(*unsafe.Pointer)(unsafe.Add(to, m.field-m.offset))
}

func isFromProtobuf(t reflect.Type, name string) bool {
	return t.Name() == name && t.PkgPath() == protobufModule+"internal/impl"
}

func isMessageState(t reflect.Type) bool { return isFromProtobuf(t, "MessageState") }

// IsLazyState reports whether a part says which fields of its message are not decoded yet.
func IsLazyState(part shape.Part) bool { return part.Name == lazyField }

// IsSizeCache reports whether a part is the size that marshalling its message stores.
func IsSizeCache(part shape.Part) bool {
	return part.Type.Kind() == reflect.Int32 &&
		(part.Name == "XXX_sizecache" || part.Name == "sizeCache" && isMessageState(part.Parent.Field(0).Type))
}

func isMessage(t reflect.Type) bool {
	return slices.ContainsFunc(shape.Of(t), func(p shape.Part) bool { return p.Parent == t && IsSizeCache(p) })
}

// IsExtensions reports whether a part is the map of a message's extensions.
func IsExtensions(part shape.Part) bool {
	if part.Name != "extensionFields" || part.Type.Kind() != reflect.Map || !isFromProtobuf(part.Type.Elem(), "ExtensionField") {
		return false
	}
	_, canReflect := reflect.PointerTo(part.Parent).MethodByName("ProtoReflect")
	return canReflect
}

// isProtobufInternal reports whether a package's structs belong to the protobuf runtime.
func isProtobufInternal(path string) bool {
	rest, ok := strings.CutPrefix(path, protobufModule)
	return ok && !strings.HasPrefix(rest, "internal/testprotos") &&
		(strings.HasPrefix(rest, "internal/") || strings.HasPrefix(rest, "reflect/") || rest == "types/dynamicpb")
}
