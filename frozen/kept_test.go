package frozen

import (
	"bytes"
	"container/list"
	"container/ring"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"image/color"
	"io"
	"io/fs"
	"log/slog"
	"math/big"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/template"
	"time"
	"unicode"
	"unique"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/malloc"
)

func checkAll(t *testing.T, facts map[string]bool) {
	t.Helper()
	for what, holds := range facts {
		if !holds {
			t.Errorf("%s does not behave as before", what)
		}
	}
}

func TestStandardValueTypes(t *testing.T) {
	type stamp time.Time
	type values struct {
		UTC, Local, Zoned, Zero time.Time
		Stamp                   stamp
		Pointer                 *time.Time
		Zone                    *time.Location
		Duration                time.Duration
		V4, Zoned6              netip.Addr
		Prefix                  netip.Prefix
		Port                    netip.AddrPort
		IP                      net.IP
		Network                 *net.IPNet
		Int                     *big.Int
		Rat                     *big.Rat
		Float                   big.Float
		URL                     *url.URL
		Query                   url.Values
		Mail                    *mail.Address
		Handle                  unique.Handle[string]
		Null                    sql.Null[string]
		Number                  json.Number
		Color                   color.RGBA
		Mode                    fs.FileMode
	}
	build := func() *values {
		at := time.Date(2020, 2, 3, 4, 5, 6, 7, time.FixedZone(strings.Clone("east"), 3600))
		_, network, _ := net.ParseCIDR("192.0.2.0/24")
		link, _ := url.Parse("https://name:word@example.com/a%2Fb?q=1#end")
		return &values{
			at.UTC(), at.Local(), at, time.Time{}, stamp(at), &at, at.Location(), time.Minute,
			netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0"), netip.MustParsePrefix("192.0.2.0/24"),
			netip.MustParseAddrPort("[::1]:80"), net.ParseIP("192.0.2.1"), network,
			new(big.Int).Lsh(big.NewInt(-3), 200), big.NewRat(22, 7), *big.NewFloat(1.25), link, link.Query(),
			&mail.Address{Name: "A", Address: "a@example.com"}, unique.Make(strings.Clone("word")),
			sql.Null[string]{V: "x", Valid: true}, "12", color.RGBA{1, 2, 3, 4}, fs.ModeDir,
		}
	}
	everyWay(t, Options{}, build, func(t *testing.T, v *values) {
		w := build()
		checkAll(t, map[string]bool{
			"time.Time": v.UTC == w.UTC && v.Local == w.Local && v.Zero.IsZero() && v.Local.Location() == time.Local && //nolint:staticcheck // == is under test
				v.Zoned.String() == w.Zoned.String() && v.Pointer.Equal(time.Time(v.Stamp)) && v.Zoned.AddDate(1, 0, 0).Hour() == 4,
			"time.Location": v.UTC.In(v.Zone).Hour() == 4 && v.Duration == time.Minute,
			"netip":         v.V4 == w.V4 && v.V4.Is4() && v.Zoned6 == w.Zoned6 && v.Prefix.Contains(v.V4) && v.Port == w.Port,
			"net":           v.Network.Contains(v.IP) && v.IP.String() == "192.0.2.1",
			"big":           new(big.Int).Add(v.Int, w.Int).Cmp(new(big.Int).Lsh(w.Int, 1)) == 0 && v.Rat.String() == "22/7" && v.Float.String() == "1.25",
			"url":           v.URL.String() == w.URL.String() && v.URL.JoinPath("c").Host == "example.com" && v.Query.Encode() == "q=1",
			"mail":          v.Mail.String() == w.Mail.String(),
			"unique":        v.Handle == w.Handle,
			"plain structs": v.Null == w.Null && v.Number == w.Number && v.Color == w.Color && v.Mode.IsDir(),
		})
	})
}

type contextKey struct{ name string }

var (
	userKey      = &contextKey{"user"}
	packageTable = []contextKey{{"a"}, {"b"}}
	packageValue = struct{ Names []string }{[]string{"x"}}
)

type codeError struct{ code int }

func (e *codeError) Error() string { return fmt.Sprint("code ", e.code) }

func TestWhatMeansSomethingByItsAddress(t *testing.T) {
	type values struct {
		Func       func() string
		Channel    chan string
		EOF, Made  error
		Concrete   *codeError
		AnyError   any
		Type       reflect.Type
		Value      reflect.Value
		Weak       weak.Pointer[string]
		Raw        unsafe.Pointer
		bytes      *byte
		Attributes []slog.Attr
		Key        any
		Context    context.Context
		Curve      elliptic.Curve
		PrivateKey *ecdsa.PrivateKey
		Order      binary.ByteOrder
		Letters    *unicode.RangeTable
		Pattern    *regexp.Regexp
		Replacer   *strings.Replacer
		Template   *template.Template
		Builder    *strings.Builder
		Buffer     *bytes.Buffer
		List       *list.List
		Ring       *ring.Ring
		Now        time.Time
		Timer      *time.Timer
		File       *os.File
		Heap       *malloc.Heap
	}
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("contents"), 0o600); err != nil {
		t.Fatal(err)
	}
	made, concrete, weaklyHeld, now := errors.New("made"), &codeError{7}, new("weakly held"), time.Now()
	inMemory(t, Options{}, func() *values {
		text := strings.Repeat("ab", 20)
		opened, _ := os.Open(path)
		key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		v := &values{
			func() string { return text }, make(chan string, 1), io.EOF, fmt.Errorf("wrapped: %w", made), concrete, concrete,
			reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.TypeFor[int]()}}), reflect.ValueOf(strings.Clone(text)),
			weak.Make(weaklyHeld), unsafe.Pointer(new(strings.Clone(text))), unsafe.StringData(strings.Clone(text)),
			[]slog.Attr{slog.String("s", strings.Clone(text)), slog.Group("g", "a", 1, "b", strings.Clone(text)), slog.Time("t", now)},
			userKey, context.WithValue(context.Background(), userKey, 5), elliptic.P256(), key, binary.BigEndian, unicode.Greek,
			regexp.MustCompile("(a+)b"), strings.NewReplacer("a", "b"), template.Must(template.New("").Parse("<{{.}}>")),
			new(strings.Builder), bytes.NewBufferString("buffer"), list.New(), ring.New(3), now, time.NewTimer(time.Hour), opened, malloc.Default(),
		}
		v.Channel <- text
		v.Builder.WriteString("builder")
		v.List.PushBack("only")
		return v
	}, func(t *testing.T, v *values) {
		defer v.File.Close()
		text := strings.Repeat("ab", 20)
		contents, _ := io.ReadAll(v.File)
		_, curveErr := ecdsa.GenerateKey(v.Curve, rand.Reader)
		signature, _ := ecdsa.SignASN1(rand.Reader, v.PrivateKey, make([]byte, 32))
		var page strings.Builder
		checkAll(t, map[string]bool{
			"a function":     v.Func() == text,
			"a channel":      <-v.Channel == text,
			"an error":       errors.Is(v.EOF, io.EOF) && errors.Is(v.Made, made) && v.Concrete == concrete && v.AnyError == any(concrete),
			"reflect":        v.Type.Field(0).Type == reflect.TypeFor[int]() && v.Value.String() == text,
			"a weak pointer": v.Weak == weak.Make(weaklyHeld) && v.Weak.Value() == weaklyHeld,
			"raw pointers":   *(*string)(v.Raw) == text && unsafe.String(v.bytes, len(text)) == text,
			"slog":           v.Attributes[0].Value.String() == text && v.Attributes[1].Value.Group()[1].Value.String() == text && v.Attributes[2].Value.Time().Equal(now),
			"a context key":  v.Context.Value(v.Key) == 5,
			"crypto":         curveErr == nil && v.Curve == elliptic.P256() && ecdsa.VerifyASN1(&v.PrivateKey.PublicKey, make([]byte, 32), signature),
			"singletons":     v.Order == binary.BigEndian && v.Letters == unicode.Greek && v.Heap == malloc.Default(),
			"text":           v.Pattern.FindString("caab") == "aab" && v.Replacer.Replace("ab") == "bb" && v.Template.Execute(&page, 1) == nil && page.String() == "<1>",
			"buffers":        v.Builder.String() == "builder" && v.Buffer.String() == "buffer",
			"containers":     v.List.Front().Value == "only" && v.List.Front().Next() == nil && v.Ring.Len() == 3,
			"monotonic time": v.Now == now, //nolint:staticcheck // == is under test
			"resources":      v.Timer.Stop() && string(contents) == "contents",
		})
	})
}

func TestSyntaxTree(t *testing.T) {
	const source = "package p\n\n// F is.\nfunc F(a int) int {\n\tfor range a {\n\t\ta++\n\t}\n\treturn a\n}\n"
	type parsed struct {
		Positions *token.FileSet
		File      *ast.File
	}
	inMemory(t, Options{}, func() parsed {
		positions := token.NewFileSet()
		file, _ := parser.ParseFile(positions, "p.go", source, parser.ParseComments)
		return parsed{positions, file}
	}, func(t *testing.T, v parsed) {
		var text strings.Builder
		if err := format.Node(&text, v.Positions, v.File); err != nil || text.String() != source {
			t.Errorf("got %q, %v", &text, err)
		}
	})
}

func TestPackageVariables(t *testing.T) {
	needImages(t)
	root := mustCopy(t, &packageValue, checked)
	if root == &packageValue || !faults(func() { root.Names[0] = "" }) {
		t.Error("the argument itself was not copied")
	}
	if mustCopy[any](t, &packageValue, checked) == any(&packageValue) {
		t.Error("the argument was not copied out of its interface")
	}
	v := mustCopy(t, struct {
		Second *contextKey
		Table  []contextKey
	}{&packageTable[1], packageTable}, checked)
	if v.Second != &v.Table[1] || v.Second == &packageTable[1] {
		t.Error("a pointer into a copied table did not follow it")
	}
}

func TestTags(t *testing.T) {
	type value struct {
		Shared  *brand      `memyard:"keep"`
		Several [2][]string `memyard:"keep"`
		Cache   *sync.Map   `memyard:"keep"`
		Scratch []byte      `memyard:"drop"`
		Index   sync.Map    `memyard:"drop"`
		Name    string
	}
	shared := &brand{"shared"}
	inMemory(t, Options{}, func() *value {
		v := &value{Shared: shared, Several: [2][]string{1: {fmt.Sprint("kept ", 1)}}, Cache: new(sync.Map), Scratch: []byte{1}, Name: "n"}
		v.Index.Store(1, 2)
		return v
	}, func(t *testing.T, v *value) {
		v.Cache.Store(1, 2)
		if v.Shared != shared || v.Several[1][0] != "kept 1" || v.Scratch != nil || !reflect.ValueOf(&v.Index).Elem().IsZero() || v.Name != "n" {
			t.Errorf("got %+v", v)
		}
	})
}

func TestAPointerToAKeptFieldDoesNotUndoItsTag(t *testing.T) {
	type holder struct {
		Shared *brand `memyard:"keep"`
	}
	type value struct {
		Field  **brand // to as many bytes as the next, and met first
		Holder *holder
	}
	shared := &brand{"shared"}
	inMemory(t, Options{}, func() value {
		h := &holder{shared}
		return value{&h.Shared, h}
	}, func(t *testing.T, v value) {
		if v.Field != &v.Holder.Shared || v.Holder.Shared != shared {
			t.Error("the kept field was copied")
		}
	})
}

func refusal[T any](v T, o Options) string {
	_, err := Copy(v, o)
	if !errors.Is(err, memyard.ErrInvalidArgument) {
		return fmt.Sprint("error ", err)
	}
	return err.Error()
}

func TestRefusalsNameTheFieldAndTheRemedy(t *testing.T) {
	type counter atomic.Int64 //nolint:unused // only the type matters
	type counted struct {
		Name  string
		stats [2]struct{ hits counter } //nolint:unused // only its type matters
	}
	type outer struct {
		Items map[string][]*counted
		Any   any
	}
	type key struct {
		A int `memyard:"drop"`
	}
	type misspelt struct {
		A int `memyard:"skip"`
	}
	writable := Options{Writable: true}
	for got, want := range map[string]string{
		refusal(outer{}, Options{}):                                                  "frozen.outer.Items[...][0].stats[0].hits is a frozen.counter, which is written to even by readers. Set Options.Writable",
		refusal([]any{1, &counted{}}, Options{}):                                     "[0].(*frozen.counted).stats[0].hits is a frozen.counter",
		refusal(map[key]int{}, Options{}):                                            "[key] has a dropped field",
		refusal(misspelt{}, Options{}):                                               `.A has the tag memyard:"skip"`,
		refusal(&brand{}, Options{Rules: []Rule{Drop(TypeName[brand]() + ".name")}}): `declares no field "name"`,
		refusal(&brand{}, Options{Rules: []Rule{PrepareField(TypeName[brand]()+".Name", func(*int) {})}}): ".Name is a string, but its rule is for a int",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
	original := &outer{Any: misspelt{}}
	if got, err := Copy(original, writable); got != original || err == nil {
		t.Errorf("a refusal returned %p and %v, want the original", got, err)
	}
	if mustCopy(t, &outer{Any: 1}, writable).Any != 1 {
		t.Error("a refusal has spoilt the type")
	}
}

func TestThawTakesAtomics(t *testing.T) {
	var v struct {
		P atomic.Pointer[brand]
		V atomic.Value
		H atomic.Pointer[malloc.Heap]
	}
	v.H.Store(malloc.Default())
	v.P.Store(&brand{"p"})
	v.V.Store(&brand{"v"})
	thawed := Thaw(&v)
	if p := thawed.P.Load(); p == v.P.Load() || p.Name != "p" || thawed.V.Load() == v.V.Load() || thawed.V.Load().(*brand).Name != "v" {
		t.Error("the atomics' targets were not copied")
	}
	if thawed.H.Load() != v.H.Load() {
		t.Error("an owner was copied")
	}
}

var longPackageTable [100]product

// A long slice has no marks that say it is shared, so this takes another path than a short one.
func TestPointersIntoALongPackageTable(t *testing.T) {
	type value struct {
		All   []product
		BySKU map[string]*product
	}
	inMemory(t, Options{}, func() value {
		v := value{longPackageTable[:], map[string]*product{}}
		for i, p := range newCatalogue(len(v.All)).Products {
			v.All[i], v.BySKU[p.SKU] = p, &v.All[i]
		}
		return v
	}, func(t *testing.T, v value) {
		for i := range v.All {
			if p := &v.All[i]; v.BySKU[p.SKU] != p || p == &longPackageTable[i] {
				t.Fatalf("the pointer to product %d did not follow its table", i)
			}
		}
	})
}

func TestBuildersPointOnlyToThemselves(t *testing.T) {
	type value struct {
		InPlace *strings.Builder
		Moved   [1]strings.Builder
	}
	inMemory(t, Options{}, func() *value {
		v := &value{InPlace: new(strings.Builder)}
		v.InPlace.WriteString("in place")
		v.Moved[0].WriteString("moved")
		// A Builder that was returned by value points into a dead frame. This stands for one.
		self, _ := reflect.TypeFor[strings.Builder]().FieldByName("addr")
		*(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(&v.Moved[0]), self.Offset)) = unsafe.Pointer(&[4]int{-1, -1, 9, 9})
		return v
	}, func(t *testing.T, v *value) {
		var want strings.Builder
		want.WriteString("in place")
		if !reflect.DeepEqual(v.InPlace, &want) || v.Moved[0].String() != "moved" {
			t.Errorf("got %q and %q", v.InPlace, &v.Moved[0])
		}
		thawed := Thaw(v)
		thawed.InPlace.WriteString("!")
		if thawed.Moved[0].WriteString("!"); thawed.InPlace.String()+thawed.Moved[0].String() != "in place!moved!" {
			t.Error("a thawed Builder cannot be written to")
		}
	})
}

func TestPointersThatMayStandForMore(t *testing.T) {
	type (
		level    uint8
		firstOne *brand // as OpenTelemetry's values hold a slice
	)
	type value struct {
		Level  *level
		Brands any
	}
	inMemory(t, Options{}, func() value {
		brands := []brand{{strings.Clone("a")}, {strings.Clone("b")}}
		return value{new(level(3)), firstOne(&brands[0])}
	}, func(t *testing.T, v value) {
		if brands := unsafe.Slice((*brand)(v.Brands.(firstOne)), 2); brands[1].Name != "b" {
			t.Error("what follows the first element is lost")
		}
		if thawed := Thaw(v); thawed.Level == v.Level || *thawed.Level != 3 {
			t.Error("a pointer to a named byte was not followed")
		}
	})
}
