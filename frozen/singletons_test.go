package frozen

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/frozen/internal/file"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func needVariables(t *testing.T) {
	if len(xunsafe.VariableSlots()) == 0 {
		t.Skip("this build cannot read package-level variables")
	}
}

type (
	tier struct {
		Name  string
		Perks []string
		Brand *brand
	}
	customer struct {
		Name string
		Tier *tier
		Any  any
	}
)

//go:noinline
func newTier(name string) *tier { return &tier{Name: name, Perks: []string{"lounge"}} }

var (
	gold     = newTier("gold")
	silver   = &tier{Name: "silver"}
	platinum *tier // set late
	allTiers = []*tier{newTier("bronze")}
	tiersIn  struct{ tin *tier }
)

func TestSingletonsKeepTheirAddresses(t *testing.T) {
	needVariables(t)
	mustCopy(t, []*tier{newTier("any")}, Options{}) // the variables have been read once
	platinum, tiersIn.tin = newTier("platinum"), &make([]tier, 3)[1]
	all := []*tier{gold, silver, platinum, allTiers[0], tiersIn.tin}
	inMemory(t, Options{MergePointers: true}, func() (customers []*customer) {
		for _, tier := range all {
			customers = append(customers, &customer{"c", tier, tier})
		}
		return append(customers, &customer{Tier: newTier("gold")})
	}, func(t *testing.T, customers []*customer) {
		for i, tier := range all {
			if customers[i].Tier != tier || customers[i].Any != tier {
				t.Errorf("singleton %d was copied", i)
			}
		}
		if customers[len(all)].Tier == gold {
			t.Error("an equal tier became the singleton")
		}
	})
	if c := Thaw(customer{Tier: gold}); c.Tier != gold {
		t.Error("a struct that was passed by value lost its singleton")
	}
}

var (
	featured    *product
	allProducts []product
)

func TestAVariableMayPointAtAPart(t *testing.T) {
	defer func() { featured, allProducts = nil, nil }()
	for name, build := range map[string]func() map[string]*product{
		"with a shared brand": func() map[string]*product {
			b := &brand{"b"}
			featured = &product{Brand: b}
			return map[string]*product{"featured": featured, "other": {Brand: b}, "third": {}, "fourth": {}}
		},
		"of a slice in a variable": func() map[string]*product {
			allProducts, featured = make([]product, 2), nil
			return map[string]*product{"featured": &allProducts[0], "other": &allProducts[1]}
		},
	} {
		t.Run(name, func(t *testing.T) {
			original := build()
			for _, v := range []map[string]*product{Thaw(original), Thaw(mustCopy(t, original, Options{})), Thaw(reloaded(t, original, Options{}))} {
				if v["featured"].Price++; v["featured"].Brand != v["other"].Brand || original["featured"].Price != 0 {
					t.Error("the product was kept")
				}
			}
		})
	}
	c := newCatalogue(10)
	featured = &c.Products[3]
	if v := mustCopy(t, c, Options{}); v.BySKU[featured.SKU] != &v.Products[3] {
		t.Error("an element did not follow its slice")
	}
}

// The set of what variables point to keeps old addresses, and the collector gives those to new objects.
func TestWhatAVariableOncePointedAtIsLikeAnyOtherPart(t *testing.T) {
	defer func() { featured = nil }()
	shared := &brand{"b"}
	products := []*product{{Brand: shared}, {}, {}, {Brand: shared}}
	for _, featured = range products {
		mustCopy(t, []*tier{newTier("any")}, Options{}) // which reads the variables
	}
	for _, v := range [][]*product{mustCopy(t, products, Options{}), reloaded(t, products, Options{})} {
		if v[3] == featured || v[3].Brand != v[0].Brand {
			t.Error("the product was kept")
		}
	}
}

type plan struct {
	Name   string
	Limits [4]int32
	Owner  brand
}

type connection struct{ FD, Errors int }

func (*connection) Close() {}

var basic *plan

func TestAPointerIntoWhatIsKeptIsKeptToo(t *testing.T) {
	needVariables(t)
	type account struct {
		Limit, Other, Windowed *int32
		Window                 []int32
		Owner                  any
		Errors                 *int
		Plans                  []*plan
		Connection             *connection
	}
	basic = new(plan)
	named, c := new(plan), new(connection)
	RegisterSingleton(fmt.Sprintf("plan %p", named), named)
	for _, p := range []*plan{basic, named} {
		build := func() *account {
			return &account{&p.Limits[1], new(int32), &p.Limits[3], p.Limits[2:], &p.Owner, &c.Errors, []*plan{basic, named}, c}
		}
		inMemory(t, Options{}, build, func(t *testing.T, a *account) {
			checkAll(t, map[string]bool{
				"the singletons":        a.Plans[0] == basic && a.Plans[1] == named && a.Connection == c,
				"an element":            a.Limit == &p.Limits[1],
				"one in an interface":   a.Owner == &p.Owner,
				"a field of an owner":   a.Errors == &c.Errors,
				"one in a copied slice": a.Windowed == &a.Window[1],
				"an ordinary number":    Thaw(a).Other != a.Other,
			})
		})
	}
	path, v := filepath.Join(t.TempDir(), "file"), &account{Limit: &named.Limits[1], Plans: []*plan{named}}
	testkit.WantError(t, Save(path, v), memyard.ErrInvalidArgument, ".Limit")
	if got := reloaded(t, v, Options{Rules: []Rule{Plain(TypeName[account]() + ".Limit")}}); got.Plans[0] != named || got.Limit == v.Limit {
		t.Error("the rule did not copy the field")
	}
}

var entangled *tier

func TestASingletonThatSharesIsRefusedWithBothWaysOn(t *testing.T) {
	needVariables(t)
	type value struct {
		Tier  *tier
		Brand *brand
	}
	b := &brand{"b"}
	entangled = &tier{Brand: b}
	v := &value{entangled, b}
	plain := `frozen.Plain("` + TypeName[tier]() + `")`
	if got := refusal(v, Options{}); !strings.Contains(got, ".Tier points to") || !strings.Contains(got, "frozen.RegisterSingleton") || !strings.Contains(got, plain) {
		t.Errorf("got %q", got)
	}
	if got := mustCopy(t, v, Options{Rules: []Rule{Plain(TypeName[tier]())}}); got.Tier == entangled || got.Tier.Brand != got.Brand {
		t.Error("the rule did not copy it")
	}
	field := TypeName[value]() + ".Tier"
	if got := refusal(v, Options{}); !strings.Contains(got, `frozen.Keep("`+field+`")`) {
		t.Errorf("got %q", got)
	}
	if got := mustCopy(t, v, Options{Rules: []Rule{Keep(field)}}); got.Tier != entangled {
		t.Error("the rule did not keep it")
	}
	RegisterSingleton(fmt.Sprintf("entangled %p", entangled), entangled)
	if got := mustCopy(t, v, Options{}); got.Tier != entangled {
		t.Error("the name did not keep it")
	}
}

func TestNothingInAnImageOrArenaIsASingleton(t *testing.T) {
	defer func() { featured = nil }()
	a := arena.NewArena(arena.Options{})
	defer a.Close()
	for _, featured = range []*product{mustCopy(t, &product{Price: 5}, Options{}), arena.New[product](a)} {
		if Thaw([]*product{featured})[0] == featured {
			t.Error("it was kept")
		}
	}
}

var (
	namedStatic = &tier{Name: "static"}
	namedOnHeap = newTier("on the heap")
)

func TestSingletonsInFiles(t *testing.T) {
	type value struct {
		Customers []customer
		Err       error
		Table     *crc32.Table
	}
	path := filepath.Join(t.TempDir(), "file")
	testkit.WantError(t, Save(path, []customer{{Tier: silver}}), memyard.ErrInvalidArgument, "frozen.RegisterSingleton")
	if got := reloaded(t, []customer{{Tier: silver}}, Options{Rules: []Rule{Plain(TypeName[tier]())}}); got[0].Tier.Name != "silver" {
		t.Errorf("got %v", got)
	}
	unlisted := newTier("in no variable")
	RegisterSingleton("static", namedStatic)
	RegisterSingleton("on the heap", namedOnHeap)
	RegisterSingleton(fmt.Sprintf("%p", unlisted), unlisted)
	RegisterSingleton("cancelled", context.Canceled)
	RegisterSingleton("IEEE", crc32.IEEETable)
	build := func() value {
		return value{[]customer{{"a", namedStatic, namedOnHeap}, {"b", unlisted, nil}}, context.Canceled, crc32.IEEETable}
	}
	everyWay(t, Options{}, build, func(t *testing.T, v value) {
		if want := build(); v.Customers[0] != want.Customers[0] || v.Customers[1] != want.Customers[1] || v.Err != want.Err || v.Table != want.Table { //nolint:errorlint // == is under test
			t.Errorf("got %v", v)
		}
	})
	blocks := blocksOf[value](t, mustSave(t, build()))
	for name, want := range map[string]string{"IEEE": "", "none": "call frozen.RegisterSingleton"} {
		_, err := Load[value](forge[value](t, path, file.Version, blocks[0], bytes.Replace(blocks[1], []byte("IEEE"), []byte(name), 1)), Options{})
		if want != "" {
			testkit.WantError(t, err, memyard.ErrTypeChanged, want)
		} else if err != nil {
			t.Error(err)
		}
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { RegisterSingleton("static", namedOnHeap) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { RegisterSingleton("a value", tier{}) })
	testkit.WantError(t, Save(path, value{Err: io.EOF}), memyard.ErrInvalidArgument, ".Err")
}

type settings struct {
	Port int
	DB   *struct{ Primary *brand }
	Tier *tier
}

var (
	defaults        = &settings{80, &struct{ Primary *brand }{&brand{"db"}}, silver}
	defaultsByValue = settings{80, &struct{ Primary *brand }{&brand{"db"}}, nil}
	builtAtStart    = settings{80, nil, newTier("a part")}
)

func TestAVariableAsTheArgumentIsCopiedWithWhatOnlyItLeadsTo(t *testing.T) {
	if Thaw(defaults).DB.Primary.Name = "x"; defaults.DB.Primary.Name != "db" {
		t.Error("the variable has changed")
	}
	if got := reloaded(t, &defaultsByValue, Options{}); got.DB.Primary.Name != "db" {
		t.Errorf("got %v", got)
	}
	needVariables(t)
	checkAll(t, map[string]bool{
		"a singleton in a literal": Thaw(defaults).Tier == silver,
		"a literal by value":       Thaw(defaultsByValue).DB.Primary != defaultsByValue.DB.Primary,
		"a part by address":        mustCopy(t, &builtAtStart, Options{}).Tier != builtAtStart.Tier,
		"a part by value":          mustCopy(t, builtAtStart, Options{}).Tier != builtAtStart.Tier,
	})
}

// A descriptor stands for a wrapper of a file or of C memory.
type descriptor struct {
	fd     int
	closed *atomic.Bool `memyard:"keep"`
}

func (d *descriptor) Close() error { d.closed.Store(true); return nil }

type closableCatalogue struct{ Products []product }

func (*closableCatalogue) Close() {}

type candle struct{ Last float64 }

func (c *candle) Close() float64 { return c.Last }

func TestOwnersOfResourcesAreKept(t *testing.T) {
	type value struct {
		File   *descriptor
		Any    any
		Candle *candle
	}
	open := func() *descriptor {
		d := &descriptor{3, new(atomic.Bool)}
		runtime.SetFinalizer(d, (*descriptor).Close)
		return d
	}
	inMemory(t, Options{}, func() *value { return &value{open(), open(), &candle{}} }, func(t *testing.T, v *value) {
		if collect(); v.File.closed.Load() || v.Any.(*descriptor).closed.Load() {
			t.Error("the resource was freed under its copy")
		}
	})
	d, c, data := open(), &candle{}, &closableCatalogue{make([]product, 1)}
	checkAll(t, map[string]bool{
		"a wrapper as the argument": mustCopy(t, d, Options{}) == d,
		"data as the argument":      mustCopy(t, data, Options{}) != data && len(reloaded(t, data, Options{}).Products) == 1,
		"a getter named Close":      Thaw([]*candle{c})[0] != c,
	})
	testkit.WantError(t, Save(filepath.Join(t.TempDir(), "file"), value{File: d}), memyard.ErrInvalidArgument, ".File cannot be saved")
}
