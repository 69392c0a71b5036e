//go:build !purego && !go1.28

package xunsafe

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"
)

func TestDescendantsInheritAPointerAndKeepTheirLabels(t *testing.T) {
	pprof.Do(t.Context(), pprof.Labels("who", "user"), func(context.Context) {
		p, got := new(byte), make(chan *byte)
		go func() {
			Bequeath(new(byte))
			Bequeath(p)
			go func() { go func() { got <- Inherited(); got <- nil }() }()
		}()
		if <-got != p || Inherited() != nil {
			t.Error("the pointer did not reach the descendants alone")
		}
		pprof.SetGoroutineLabels(t.Context()) // so that only the descendants have labels
		var profile strings.Builder
		err := pprof.Lookup("goroutine").WriteTo(&profile, 1)
		if <-got; err != nil || !strings.Contains(profile.String(), `{"who":"user"}`) || strings.Contains(profile.String(), inheritedKey) {
			t.Errorf("got %v and the profile\n%s", err, &profile)
		}
	})
}
