package shape

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"
)

type user struct {
	id   int32
	born time.Time
	Home struct {
		None [0]*int
		Tags [2]struct{ Text string } `memyard:"drop"`
	}
	next *user
}

func TestWalkSkipsWhatItDoesNotEnter(t *testing.T) {
	var got []string
	Of(reflect.TypeFor[user]()).Walk(func(p Part) bool {
		got = append(got, fmt.Sprint(p.Path, " ", p.HasPointers, " ", p.Tag))
		return p.Type != reflect.TypeFor[time.Time]()
	})
	want := []string{" true ", ".id false ", ".born true ", ".Home true ", ".Home.None false ", ".Home.Tags true drop", ".next true "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOffsetsAreFromTheStartOfTheValue(t *testing.T) {
	u := user{id: 1, born: time.Unix(1, 0), next: new(user)}
	plan := Of(reflect.TypeFor[user]())
	tags := plan[slices.IndexFunc(plan, func(p Part) bool { return p.Path == ".Home.Tags" })]
	if want := reflect.ValueOf(&u.Home.Tags).Pointer() - reflect.ValueOf(&u).Pointer(); tags.Offset != want {
		t.Errorf("got offset %d, want %d", tags.Offset, want)
	}
}

func TestDescribePointer(t *testing.T) {
	for got, want := range map[string]string{
		DescribePointer[[3]int]():                        "",
		DescribePointer[string]():                        "a value of type string refers to memory elsewhere",
		DescribePointer[user]():                          "shape.user.born.loc is a *time.Location",
		DescribePointer[[1]struct{ A [2]chan string }](): "[1]struct { A [2]chan string }[0].A[0] is a chan string",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
