package frozen

import (
	"reflect"
	"strings"
	"unsafe"
)

// A generated protobuf message writes to itself in three ways when it is read.
//
//   - Marshal caches a size. That is a number, so Options.Writable allows it.
//   - The first use stores a *MessageInfo in the field of type MessageState. That
//     points into a table which a variable of the generated package keeps alive for
//     good, so the collector need not see it.
//   - A getter of a lazy field stores what it decodes. So lazy fields are decoded
//     before the message is copied, and then no getter stores anything.

const protobufModule = "google.golang.org/protobuf/"

// lazyField is nil in a message that has no undecoded field.
const lazyField = ".XXX_lazyUnmarshalInfo"

func isMessageState(t reflect.Type) bool { return isFromImpl(t, "MessageState") }

// An ExtensionField may decode itself later, into memory that it points to.
func isExtensionField(t reflect.Type) bool { return isFromImpl(t, "ExtensionField") }

func isFromImpl(t reflect.Type, name string) bool {
	return t.Name() == name && t.PkgPath() == protobufModule+"internal/impl"
}

// isProtobufInternal reports whether a package's structs belong to the protobuf runtime.
func isProtobufInternal(path string) bool {
	rest, ok := strings.CutPrefix(path, protobufModule)
	return ok && !strings.HasPrefix(rest, "internal/testprotos") &&
		(strings.HasPrefix(rest, "internal/") || strings.HasPrefix(rest, "reflect/") || rest == "types/dynamicpb")
}

// decodeLazyFields reads every field of the message at p through its Range method,
// which is as safe beside other readers as a getter is.
func decodeLazyFields(message reflect.Type, p unsafe.Pointer) {
	each := reflect.NewAt(message, p).MethodByName("ProtoReflect").Call(nil)[0].MethodByName("Range")
	goOn := reflect.MakeFunc(each.Type().In(0), func([]reflect.Value) []reflect.Value {
		return []reflect.Value{reflect.ValueOf(true)}
	})
	each.Call([]reflect.Value{goOn})
}
