package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/internal/testkit/randtype"
)

const noLimit = math.MaxInt

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func valuesOf[T any]() *Values[T] { return must(NewValues[T](nil)) }

func encode[T any](v T) []byte { return must(valuesOf[T]().Append(nil, &v, noLimit)) }

func decodeIn[T any](c *Values[T], m Memory, src []byte) (v T, err error) {
	err = c.DecodeTo(&v, m, src)
	return v, err
}

func roundTrip[T any](v T) T { return must(valuesOf[T]().Decode(encode(v))) }

func wantRoundTrip[T any](t *testing.T, values ...T) {
	t.Helper()
	for _, v := range values {
		if got := roundTrip(v); !reflect.DeepEqual(got, v) {
			t.Errorf("got %#v, want %#v", got, v)
		}
	}
}

// heapMemory is a Memory whose bytes are dirty, as an arena's are.
type heapMemory struct{}

func (heapMemory) Bytes(n int) []byte { return bytes.Repeat([]byte{0xDB}, n) }

func (heapMemory) Values(elem reflect.Type, n int) unsafe.Pointer {
	return reflect.MakeSlice(reflect.SliceOf(elem), n, n).UnsafePointer()
}

// compileUnmerged compiles t as a big-endian CPU does.
func compileUnmerged(t reflect.Type, isKey bool) compiled {
	defer func(was bool) { mergesNumbers = was }(mergesNumbers)
	defer compiledTypes.Clear()
	compiledTypes.Clear()
	mergesNumbers = false
	return must(compile(t, isKey))
}

func TestRandomTypesRoundTrip(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(10)) // so that a hidden pointer is soon freed
	for seed := range 400 {
		r := seeded(seed)
		typ := randtype.Type(r, 1+seed%4)
		both := []compiled{must(compile(typ, false)), compileUnmerged(typ, false)}
		for i := range 4 {
			want, got := randtype.Value(r, typ), reflect.New(typ)
			encoding := must(both[i%2].encode([]byte("before"), want.Addr().UnsafePointer(), nil, noLimit))[len("before"):]
			err := both[i/2].decode(encoding, []Memory{nil, heapMemory{}}[(seed+i)%2], nil, got.UnsafePointer())
			for range 4 {
				decodeDamaged(r, &both[i%2], nil, encoding)
			}
			if len(encoding) > 0 && !both[0].hasStrings && both[0].decode(encoding[:len(encoding)-1], nil, nil, reflect.New(typ).UnsafePointer()) == nil {
				t.Fatalf("seed %d: a truncated %v decoded", seed, typ)
			}
			clear(encoding)
			if err != nil || !reflect.DeepEqual(got.Elem().Interface(), want.Interface()) {
				t.Fatalf("seed %d: %v: %v\ngot  %#v\nwant %#v", seed, typ, err, got.Elem(), want)
			}
		}
	}
}

func decodeDamaged(r *rand.Rand, c *compiled, types *Types, encoding []byte) {
	bad := slices.Clone(encoding)
	for i := r.IntN(3); i >= 0 && len(bad) > 0; i-- {
		bad[r.IntN(len(bad))] = []byte{0, 1, 0x7f, 0xff, byte(r.Uint32())}[r.IntN(5)]
	}
	decodeAnything(c, types, bad[:len(bad)-r.IntN(2)*r.IntN(len(bad)+1)])
}

// decodeAnything panics unless src is refused or gives a value that is sound.
func decodeAnything(c *compiled, types *Types, src []byte) {
	if p := reflect.New(c.typ).UnsafePointer(); c.decode(src, nil, types, p) == nil {
		check(c.decode(must(c.encode(nil, p, types, noLimit)), nil, types, reflect.New(c.typ).UnsafePointer()))
	}
}

func FuzzDecode(f *testing.F) {
	const types = 64
	var programs []compiled
	for seed := range types {
		r := seeded(seed)
		typ := randtype.Type(r, 3)
		programs = append(programs, must(compile(typ, false)))
		f.Add(uint8(seed), must(programs[seed].encode(nil, randtype.Value(r, typ).Addr().UnsafePointer(), nil, noLimit)))
	}
	f.Fuzz(func(_ *testing.T, which uint8, src []byte) {
		decodeAnything(&programs[int(which)%len(programs)], nil, src)
	})
}

// Decoded values must survive collections that run while they are being built, and
// stacks that move while a standard type holds a pointer into one.
func TestDecodingBesideTheCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	_, want := goldenEntry()
	c := valuesOf[goldenValue]()
	src := encode(want)
	var decoders sync.WaitGroup
	for depth := range 64 {
		decoders.Go(func() {
			var kept [16]goldenValue
			atDepth(depth, func() {
				for i := range kept {
					kept[i] = must(c.Decode(src))
				}
			})
			for i := range kept {
				if !bytes.Equal(must(c.Append(nil, &kept[i], noLimit)), src) {
					t.Errorf("a value has changed to %+v", kept[i])
				}
			}
		})
	}
	decoders.Wait()
}

func atDepth(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	var frame [500]byte
	atDepth(depth-1, f)
	runtime.KeepAlive(&frame)
}

func TestNilIsNotEmpty(t *testing.T) {
	wantRoundTrip(t, nil, []byte{}, []byte{0})
	wantRoundTrip(t, nil, map[int]bool{})
	wantRoundTrip(t, nil, new(*int), new(new(0)))
	wantRoundTrip(t, nil, []struct{}{}, make([]struct{}, 3))
	wantRoundTrip(t, map[struct{}]struct{}{{}: {}})
	wantRoundTrip(t, "", "text")
}

func TestSlicesHaveNoSpareRoom(t *testing.T) {
	got := roundTrip(struct {
		A []byte
		B []*int
	}{make([]byte, 3, 9), make([]*int, 5)})
	if cap(got.A) != 3 || cap(got.B) != 5 {
		t.Errorf("got the capacities %d and %d", cap(got.A), cap(got.B))
	}
}

func TestDroppedFieldsAndLocksComeBackZero(t *testing.T) {
	type flat struct {
		A  int
		B  [2]struct{ C, D int8 } `memyard:"drop"`
		mu sync.Mutex
	}
	v := &flat{A: 1}
	v.B[1].D = 2
	v.mu.Lock()
	c := valuesOf[flat]()
	if got := new(must(c.Decode(must(c.Append(nil, v, noLimit))))); !reflect.DeepEqual(got, &flat{A: 1}) {
		t.Errorf("got %+v", got)
	}
	type child struct {
		Parent *child `memyard:"drop"`
		Run    func() `memyard:"drop"`
		_      [0]func()
	}
	loop := &child{Run: func() {}}
	loop.Parent = loop
	if got := roundTrip([]child{*loop, *loop}); !reflect.DeepEqual(got, make([]child, 2)) {
		t.Errorf("got %+v", got)
	}
}

func refusal[T any]() error {
	_, err := NewValues[T](nil)
	return err
}

func TestRefusalsNameTheField(t *testing.T) {
	type order struct {
		Lines []map[string]*struct{ OnDone func() }
	}
	type kept struct {
		Brand *int `memyard:"keep"`
	}
	type typo struct {
		A int `memyard:"dorp"`
	}
	for text, err := range map[string]error{
		`codec.order.Lines[0][...].OnDone is a func(), which has no meaning as bytes; remove it, tag the field memyard:"drop", or give`: refusal[order](),
		`codec.kept.Brand is tagged memyard:"keep"`:     refusal[kept](),
		`codec.typo.A has the tag memyard:"dorp"`:       refusal[typo](),
		"[key] is a chan int":                           refusal[map[chan int]int](),
		"[0] is a unsafe.Pointer":                       refusal[[1]unsafe.Pointer](),
		"strings.Builder, whose fields are private":     refusal[*strings.Builder](),
		".WG is a sync.WaitGroup, whose fields are pri": refusal[struct{ WG sync.WaitGroup }](),
	} {
		testkit.WantError(t, err, memyard.ErrInvalidArgument, text)
	}
}

type link struct {
	Next  *link
	Kids  []link
	Named map[int]*link
	Load  []byte
}

func TestDeepChainNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const depth = 60_000
	var head *link
	for i := range depth {
		switch i % 3 {
		case 0:
			head = &link{Next: head}
		case 1:
			head = &link{Kids: []link{*head}}
		default:
			head = &link{Named: map[int]*link{0: head}}
		}
	}
	got := 0
	for l := roundTrip(head); l != nil; got++ {
		switch {
		case l.Kids != nil:
			l = &l.Kids[0]
		case l.Named != nil:
			l = l.Named[0]
		default:
			l = l.Next
		}
	}
	if got != depth {
		t.Errorf("got %d links, want %d", got, depth)
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFalseLengthsAllocateLittle(t *testing.T) {
	type nest []nest
	type roomy struct {
		Room [1000]byte `memyard:"drop"`
	}
	huge := []byte{0xff, 0xff, 0xff, 0x7f}
	// Each of these lengths could be true alone, but together they are not.
	many := bytes.Repeat([]byte{0xff, 0x0f}, 3000)
	size := allocated(func() {
		for i, err := range []error{
			errorOf(valuesOf[[]int64]().Decode(huge)),
			errorOf(valuesOf[[]roomy]().Decode(huge)),
			errorOf(valuesOf[map[int]int]().Decode(huge)),
			errorOf(valuesOf[[1]string]().Decode(append(huge, 0x7f, 0xff, 0xff, 0xff))),
			errorOf(valuesOf[nest]().Decode(many)),
		} {
			if !errors.Is(err, errMalformed) {
				t.Errorf("case %d gave %v", i, err)
			}
		}
	})
	if size > 1<<20 {
		t.Errorf("allocated %d bytes", size)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestRawValuesArePortableInFiles(t *testing.T) {
	type padded struct {
		A bool
		B int
		C uint16
	}
	c, want := valuesOf[padded](), padded{true, -2, 3}
	var dirty padded
	copy(bytesOf(&dirty), bytes.Repeat([]byte{1}, 24))
	dirty.B, dirty.C = want.B, want.C
	stored := must(c.Append(nil, &dirty, noLimit))
	file := c.ToFile(nil, stored)
	if !c.IsRaw() || c.IsPortable() || !bytes.Equal(stored, bytesOf(&dirty)) || string(file) != "\x01\xfe\xff\xff\xff\xff\xff\xff\xff\x03\x00" {
		t.Errorf("stored %x, and %x in the file", stored, file)
	}
	if got := must(c.Decode(must(c.FromFile([]byte("used"), file, nil)))); got != want {
		t.Errorf("got %v", got)
	}
	file[0] = 2
	testkit.WantError(t, errorOf(c.FromFile(nil, file, nil)), errMalformed, "")
	testkit.WantError(t, errorOf(valuesOf[[4]byte]().FromFile(nil, file, nil)), errMalformed, "")
	testkit.WantError(t, errorOf(valuesOf[[]string]().FromFile(nil, file, nil)), errMalformed, "")
	if _, err := valuesOf[int]().FromFile(nil, []byte{0, 0, 0, 0, 1, 0, 0, 0}, nil); errors.Is(err, errTooWide) != (strconv.IntSize == 32) {
		t.Errorf("an int of 33 bits gave %v", err)
	}
}

// decimal ignores dst, as a codec that wraps a Marshal function might.
type decimal struct{}

func (decimal) Append(_ []byte, v time.Duration) ([]byte, error) {
	if v < 0 {
		return nil, strconv.ErrRange
	}
	return []byte(strconv.Itoa(int(v))), nil
}

func (decimal) Decode(src []byte) (time.Duration, error) {
	n, err := strconv.Atoi(string(src))
	return time.Duration(n), err
}

func TestCustomCodec(t *testing.T) {
	c := must(NewValues[time.Duration](decimal{}))
	dst := must(c.Append([]byte("n="), new(time.Duration(42)), noLimit))
	if string(dst) != "n=42" || must(c.Decode(dst[2:])) != 42 || !c.IsCustom() || !strings.HasPrefix(string(c.Describe()), customLabel) {
		t.Errorf("got %q", dst)
	}
	dst, err := c.Append(dst, new(time.Duration(-1)), noLimit)
	if testkit.WantError(t, err, strconv.ErrRange, ""); string(dst) != "n=42" {
		t.Errorf("after an error dst is %q", dst)
	}
	testkit.WantError(t, errorOf(c.FromFile(nil, dst, nil)), strconv.ErrSyntax, "")
}

// The package doc shows these bytes.
func TestDocumentedEncoding(t *testing.T) {
	type user struct {
		Age  uint16
		Name string
		Tags []string
		Boss *user
	}
	const want = "1e 00 03 41 6e 6e 02 01 78 01 32 00 02 42 6f 00 00 06"
	if got := fmt.Sprintf("% x", encode(user{30, "Ann", []string{"x"}, &user{Age: 50, Name: "Bo"}})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
