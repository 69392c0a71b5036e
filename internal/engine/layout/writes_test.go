package layout

import (
	"reflect"
	"testing"
)

type cachingText struct{ Text string }

func TestOnlyInterningTakesASelfWriterForPlain(t *testing.T) {
	typ, before := reflect.TypeFor[cachingText](), selfWriters
	selfWriters = []string{TypeName(typ)}
	defer func() { selfWriters = before }()
	writes := func(job Job, rules ...Rule) Writes {
		return NewSchema(typ, Purpose{Job: job, Writable: true}, rules).Root.Writes
	}
	plain := Rule{Action: Plain, Name: TypeName(typ)}
	if writes(Interning) != WritesPointers || writes(Interning, plain) != WritesNothing || writes(Freezing, plain) != WritesPointers {
		t.Error(writes(Interning), writes(Interning, plain), writes(Freezing, plain))
	}
}
