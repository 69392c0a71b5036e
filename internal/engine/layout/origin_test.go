package layout

import (
	"reflect"
	"testing"
	"time"

	"github.com/memyard/memyard/internal/testkit/randtype"
)

func TestPrivateTypesAreThoseOfTheStandardLibrary(t *testing.T) {
	if isPrivate(reflect.TypeFor[randtype.List]()) || !isPrivate(reflect.TypeFor[time.Location]()) {
		t.Error("isPrivate is wrong")
	}
	for path, want := range map[string]bool{"": false, "main": false, "shop/cart": false, "index": false, "index/posting": false, "net/http": true} {
		if got := isStandardPackage(path, []string{"", "index", "ne"}); got != want {
			t.Errorf("got %v for %q", got, path)
		}
	}
}

func TestForeignTypes(t *testing.T) {
	if isForeign(reflect.TypeFor[randtype.List]()) || isForeign(reflect.TypeFor[struct{ A int }]()) || !isForeign(reflect.TypeFor[time.Time]()) {
		t.Error("a type is not placed in its module")
	}
}
