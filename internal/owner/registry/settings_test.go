package registry

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseSettings(t *testing.T) {
	for _, c := range []struct {
		text    string
		change  func(*Settings)
		problem string
	}{
		{"", func(*Settings) {}, ""},
		{" Leaks = 1 ,, GUARD=100,guard=7,\r\n", func(s *Settings) { s.TrackLeaks, s.GuardEvery = true, 7 }, ""},
		{"guardmem=1.5MiB,profile=4k", func(s *Settings) { s.GuardMemory, s.ProfileRate = 3<<19, 4096 }, ""},
		{"profile=0", func(s *Settings) { s.ProfileRate = -1 }, ""},
		{"leeks=1,guard=2", func(s *Settings) { s.GuardEvery = 2 }, `"leeks=1": no such setting; there are leaks`},
		{"leaks", func(*Settings) {}, `"leaks": leaks takes 0 or 1`},
		{"guard=-1", func(*Settings) {}, `"guard=-1": guard takes`},
		{"guardmem=lots", func(*Settings) {}, `"guardmem=lots": want a size`},
	} {
		want := Settings{GuardMemory: defaultGuardMemory, ProfileRate: DefaultProfileRate}
		c.change(&want)
		got, err := parseSettings(c.text)
		if !reflect.DeepEqual(got, want) || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%q gives %+v and %v", c.text, got, err)
		}
	}
}
