package codec

import (
	"reflect"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

func describe[T any]() Description { return Describe(reflect.TypeFor[T]()) }

type stamp time.Time

func TestDescriptionsAreFixed(t *testing.T) {
	type all struct {
		ID    int
		_     int32
		Cache func() `memyard:"drop"`
		when  stamp  //nolint:unused // only described
		Next  *all
		Index map[string][][2]any
		Done  chan int
	}
	const want = "struct .ID=1 .when=2 .Next=3 .Index=4 .Done=5\nint\ntime.Time\npointer =0\n" +
		"map [key]=6 [...]=7\nchan\nstring\nslice [0]=8\narray[2] [0]=9\ninterface\n"
	if got := describe[all](); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

type (
	oneStep  struct{ Next *oneStep }
	evenStep struct{ Next *oddStep }
	oddStep  struct{ Next *evenStep }
)

func TestCompareNamesTheFirstDifference(t *testing.T) {
	type count int
	type pair = struct{ A, B int }
	check(Compare(describe[pair](), describe[struct {
		A count
		B int
	}]()))
	check(Compare(describe[oneStep](), describe[evenStep]()))
	saved := describe[[]pair]()
	for text, now := range map[string]Description{
		"the value was saved as slice and is now int": describe[int](),
		"[0].A was saved as int and is now int64":     describe[[]struct{ A, C int64 }](),
		"[0].B was saved but is no longer there":      describe[[]struct{ A int }](),
		"[0].C is new":                                describe[[]struct{ A, C, B int }](),
		"[0].B has moved":                             describe[[]struct{ B, A int }](),
	} {
		testkit.WantError(t, Compare(saved, now), memyard.ErrTypeChanged, text)
	}
	key := describe[string]()
	check(Compare(Entries(key, saved), describe[map[string][]pair]()))
	testkit.WantError(t, Compare(Entries(key, saved), Entries(key, describeCustom(reflect.TypeFor[int]()))), memyard.ErrTypeChanged, "[...] was saved as slice and is now custom")
	for _, bad := range []Description{"", "\n", "int", "slice [0]=1\n", "slice [0]=-1\n", "slice [0]\n"} {
		testkit.WantError(t, Compare(bad, saved), ErrBadDescription, "")
	}
}

func TestACodecsFileIsForOneType(t *testing.T) {
	type order struct{ Total int }
	type moved struct{ Total int }
	type user struct{ Name string }
	saved := describeCustom(reflect.TypeFor[order]())
	testkit.WantError(t, Compare(saved, describeCustom(reflect.TypeFor[user]())), memyard.ErrTypeChanged, "codec.order).Total was saved")
	check(Compare(saved, describeCustom(reflect.TypeFor[moved]())))
	check(Compare(customLabel+"\n", saved)) // version 1 did not say
	{
		type order struct{ Total, Tax int }
		check(Compare(saved, describeCustom(reflect.TypeFor[order]())))
	}
}

func TestProtobufStateIsNotDescribed(t *testing.T) {
	message := reflect.StructOf([]reflect.StructField{{Name: "XXX_lazyUnmarshalInfo", Type: reflect.TypeFor[*int]()}})
	if got := Describe(message); got != "struct\n" {
		t.Errorf("got %q", got)
	}
}
