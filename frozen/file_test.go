package frozen

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"image"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/file"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// A sample has every kind of thing that the format can hold.
type sample struct {
	Flag    bool
	Int     int
	Uint    uint
	Fixed   [2]int16
	Complex complex64
	Text    string
	Nil     []string
	Empty   []string
	Hollow  []struct{}
	When    time.Time
	Addr    netip.Addr
	Items   []sampleItem
	Code    *uint16
	ByName  map[string]*sampleItem
	Same    map[string]*sampleItem
	ByAny   map[any]float32
	Shapes  []shaper
	JSON    any
	Chain   *sampleLink
	Self    *sample
	Unsaved func() `memyard:"drop"`
	NilHook func()
	Long    []byte
	Cut     string
	Boxes   [2]any
}

type (
	sampleItem struct {
		Name  string
		Codes [3]uint16
	}
	sampleLink struct{ Next *sampleLink }
)

var goldenSquare = &square{9}

func init() { RegisterSingleton("golden square", goldenSquare) }

// newSample returns what the golden file of a version holds.
func newSample(version int) *sample {
	text, box := strings.Repeat("long text ", 60), any(wide{names: [5]string{"box"}})
	s := &sample{
		Flag: true, Int: -70000, Uint: 1 << 31, Fixed: [2]int16{-2, 300}, Complex: 1 - 2i, Text: text, Empty: []string{},
		Hollow: make([]struct{}, 3), When: time.Unix(1e9, 5).UTC(), Addr: netip.MustParseAddr("2001:db8::1"),
		Items: []sampleItem{{"a", [3]uint16{1, 2, 3}}, {"b", [3]uint16{4, 5, 6}}}, ByName: map[string]*sampleItem{},
		ByAny: map[any]float32{"k": 1.5, 2: 2.5}, Shapes: []shaper{&square{2}, circle{new(3.0)}, nil},
		JSON: map[string]any{"a": []any{1.5, "s", true, nil}}, Long: []byte(text), Cut: text[5:9], Boxes: [2]any{box, box},
	}
	for i := range 10 {
		s.ByName[fmt.Sprint("name", i)] = &s.Items[i%2]
	}
	for range 2 * walk.MostDepth {
		s.Chain = &sampleLink{s.Chain}
	}
	if version >= 2 {
		s.Cut, s.Shapes = text[5:90], append(s.Shapes, goldenSquare)
	}
	s.Code, s.Same, s.Self = &s.Items[1].Codes[2], s.ByName, s
	return s
}

var writeGolden = flag.Bool("write-golden", false, "write the golden file of a new format version")

// Every later release must open these files, on every CPU. They are never rewritten.
func TestGoldenFiles(t *testing.T) {
	if path := fmt.Sprintf("testdata/version%d.frozen", file.Version); *writeGolden {
		if _, err := os.Stat(path); err == nil {
			t.Fatal(path, "exists")
		} else if err := Save(path, newSample(file.Version)); err != nil {
			t.Fatal(err)
		}
	}
	for version := 1; version <= file.Version; version++ {
		for _, o := range []Options{{}, checked} {
			s, err := Load[*sample](fmt.Sprintf("testdata/version%d.frozen", version), o)
			if err != nil {
				t.Fatal(err)
			}
			if !equal(s, newSample(version)) || version >= 2 && s.Shapes[3] != goldenSquare || s.Self != s || s.Code != &s.Items[1].Codes[2] || s.Same["name3"] != &s.Items[1] {
				t.Errorf("version %d gave %+v", version, s)
			}
		}
	}
}

func TestJSONTreesNeedNoRegistering(t *testing.T) {
	staysEqual(t, func() (trees [2]any) {
		const text = `{"a": [1, 2.5, "s", true, null, {}, []], "b": {"c": {"d": ""}}}`
		numbers := json.NewDecoder(strings.NewReader(text))
		numbers.UseNumber()
		if err := errors.Join(json.Unmarshal([]byte(text), &trees[0]), numbers.Decode(&trees[1])); err != nil {
			t.Fatal(err)
		}
		return trees
	})
}

func TestManySections(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	type value struct {
		Catalogue *catalogue
		Numbers   []float64
		Text      string
	}
	asIfLarge(t)
	v := value{newCatalogue(sized(10_000, 2100)), make([]float64, 40_000), strings.Repeat("abc", 300_000)}
	for i := range v.Numbers {
		v.Numbers[i] = float64(i)
	}
	if frozen := mustCopy(t, v, Options{}); !equal(frozen, v) || !equal(reloaded(t, frozen, Options{}), v) {
		t.Error("the value differs")
	}
}

func TestWhatCannotBeSaved(t *testing.T) {
	type item struct {
		Hook    func()
		Channel chan int
		Any     any
		Err     error
		Kept    *brand `memyard:"keep"`
		File    *os.File
	}
	type value struct {
		Items []item
	}
	path := mustSave(t, value{})
	before, _ := os.ReadFile(path)
	for want, spoil := range map[string]func(v *value){
		".Items[0].Hook is a func()":                  func(v *value) { v.Items[0].Hook = func() {} },
		".Items[0].Channel is a chan int":             func(v *value) { v.Items[0].Channel = make(chan int) },
		"does not reach image, which has image.Point": func(v *value) { v.Items[0].Any = image.Point{} },
		".Items[0].Err.(*errors.errorString) ":        func(v *value) { v.Items[0].Err = io.EOF },
		".Items[0].Kept is tagged":                    func(v *value) { v.Items[0].Kept = new(brand) },
		".Items[0].File is a os.File":                 func(v *value) { v.Items[0].File = os.NewFile(1<<20, "none") },
	} {
		v := value{Items: make([]item, 1)}
		spoil(&v)
		if err := Save(path, v); !errors.Is(err, memyard.ErrInvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q in it", err, want)
		}
	}
	after, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); !bytes.Equal(before, after) || len(files) != 1 {
		t.Errorf("a failed Save changed the file, or left another: %v", files)
	}
}

func TestChangedTypes(t *testing.T) {
	type renamed struct {
		Products []struct {
			SKU, Title string
			Price      int64
			Scratch    [100]int `memyard:"drop"`
			Tags       []string
			Attributes map[string]string
			Brand      *struct{ Name string }
			Added      time.Time
		}
	}
	type changed struct {
		Products []struct {
			SKU, Title string
			Price      float64
		}
	}
	path := mustSave(t, struct{ Products []product }{newCatalogue(5).Products})
	if v, err := Load[renamed](path, checked); err != nil || v.Products[4].Brand.Name != "brand 4" {
		t.Errorf("got %v, %v", v, err)
	}
	if _, err := Load[changed](path, Options{}); !errors.Is(err, memyard.ErrTypeChanged) || !strings.Contains(err.Error(), ".Products[0].Price") {
		t.Errorf("got error %v", err)
	}
}

// A kept field takes no bytes, so moving the tag would give one field the value of another.
func TestTheKeepTagIsPartOfTheType(t *testing.T) {
	type before struct {
		A *int `memyard:"keep"`
		B *int
	}
	type after struct {
		A *int
		B *int `memyard:"keep"`
	}
	if v, err := Load[after](mustSave(t, before{B: new(1)}), Options{}); !errors.Is(err, memyard.ErrTypeChanged) || !strings.Contains(err.Error(), ".A") {
		t.Errorf("got %v and the error %v", v, err)
	}
}

// The private fields of these differ between releases and systems.
func TestFilesDoNotDescribeWhatTheyCannotHold(t *testing.T) {
	type before struct {
		Private *os.File
		Kept    *sync.Map `memyard:"keep"`
		Name    string
	}
	type after struct {
		Private *os.Process
		Kept    *sync.Pool `memyard:"keep"`
		Name    string
	}
	if v, err := Load[after](mustSave(t, before{Name: "n"}), Options{}); err != nil || v.Name != "n" {
		t.Errorf("got %v and the error %v", v, err)
	}
}

func TestChangedTypesInInterfaces(t *testing.T) {
	type (
		before struct{ A, B int }
		after  struct{ A, C int }
		moved  struct{ A, B int }
	)
	RegisterName[moved]("type 2")
	RegisterName[after]("type 3")
	RegisterName[before]("type 1")
	path := mustSave(t, []any{before{1, 2}})
	// load reads the file as a program would in which the name belongs to another type.
	load := func(name string) ([]any, error) {
		blocks := blocksOf[[]any](t, path)
		blocks[1] = bytes.Replace(blocks[1], []byte("type 1"), []byte(name), 1)
		return Load[[]any](forge[[]any](t, path+"2", file.Version, blocks...), checked)
	}
	if v, err := load("type 2"); err != nil || v[0] != (moved{1, 2}) {
		t.Errorf("got %v, %v", v, err)
	}
	_, err := load("type 3")
	testkit.WantError(t, err, memyard.ErrTypeChanged, ".B")
	_, err = load("type 4")
	testkit.WantError(t, err, memyard.ErrTypeChanged, "frozen.Register")
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { RegisterName[before]("type 2") })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { RegisterName[shaper]("shaper") })
	if _, err := Load[[]shaper](mustSave(t, []any{1}), checked); !errors.Is(err, memyard.ErrTypeChanged) {
		t.Errorf("got error %v", err)
	}
}

func TestBadFiles(t *testing.T) {
	path := mustSave(t, newSample(file.Version))
	sound, _ := os.ReadFile(path)
	expectBad := func(what string) {
		if v, err := Load[*sample](path, Options{}); !errors.Is(err, memyard.ErrBadFile) || v != nil {
			t.Fatalf("%s gave %v and the error %v", what, v, err)
		}
	}
	write := func(contents []byte) {
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for at := 0; at < len(sound); at += 1 + at/sized(16, 2) {
		write(sound[:at])
		expectBad(fmt.Sprint("a cut at ", at))
		flipped := bytes.Clone(sound)
		flipped[at] ^= 0x10
		write(flipped)
		expectBad(fmt.Sprint("a flipped bit at ", at))
	}
	write([]byte(`{"a file": "of JSON"}`))
	expectBad("a foreign file")
	for what, header := range map[string]savefile.Header{
		"a newer file":   {Kind: savefile.FrozenFile, Version: file.Version + 1},
		"a cache's file": {Kind: savefile.CacheFile, Version: 1},
	} {
		header.Type = codec.Describe(reflect.TypeFor[*sample]())
		if err := savefile.WriteFile(path, header, func(*savefile.Writer) error { return nil }); err != nil {
			t.Fatal(err)
		}
		expectBad(what)
	}
	if _, err := Load[int](path+".missing", Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got error %v", err)
	}
}

func blocksOf[T any](t testing.TB, path string) (blocks [][]byte) {
	saved, err := savefile.OpenFile(path, file.Header(reflect.TypeFor[T]()))
	if err != nil {
		t.Fatal(err)
	}
	defer saved.Close()
	for _, block := range saved.Blocks {
		data, err := saved.Read(block, nil)
		if err != nil {
			t.Fatal(err)
		}
		blocks = append(blocks, data)
	}
	return blocks
}

// forge writes blocks with the right checksums, and returns path.
func forge[T any](t testing.TB, path string, version uint16, blocks ...[]byte) string {
	header := file.Header(reflect.TypeFor[T]())
	header.Version = version
	var out bytes.Buffer
	err := savefile.WriteEnvelope(&out, header, func(w *savefile.Writer) (err error) {
		for _, block := range blocks {
			err = w.Block(block)
		}
		return err
	})
	if err := errors.Join(err, os.WriteFile(path, out.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// sampleBlocks returns a golden file's values, its text and its index.
func sampleBlocks(t testing.TB, version uint16) [3][]byte {
	return [3][]byte(blocksOf[*sample](t, fmt.Sprintf("testdata/version%d.frozen", version)))
}

// loadForged loads forged blocks, and reads all of the result.
func loadForged(t testing.TB, path string, version uint16, blocks [3][]byte) (accepted bool) {
	forge[*sample](t, path, version, blocks[:]...)
	var err error
	var loaded [2]*sample
	for i, o := range []Options{{}, checked} {
		o.Budget = memyard.NewBudget(int64(4096*(len(blocks[0])+len(blocks[1])+len(blocks[2])) + 1<<20))
		loaded[i], err = Load[*sample](path, o)
		if errors.Is(err, memyard.ErrBadFile) || errors.Is(err, memyard.ErrTypeChanged) || err != nil && strings.Contains(err.Error(), "address space") {
			return false
		} else if err != nil {
			t.Fatal(err)
		}
	}
	reflect.DeepEqual(Thaw(loaded[1]), loaded[0]) // a NaN may make them differ; they must only be readable
	return true
}

func TestForgedFiles(t *testing.T) {
	path, sound := filepath.Join(t.TempDir(), "forged"), [][3][]byte{sampleBlocks(t, 1), sampleBlocks(t, 2)}
	random := rand.New(rand.NewPCG(1, 3))
	attempts := sized(1500, 80)
	accepted := 0
	for i := range attempts {
		blocks := sound[i%2]
		which := 2 * random.IntN(2)
		block := bytes.Clone(blocks[which])
		switch at := random.IntN(len(block)); random.IntN(4) {
		case 0:
			block[at] = byte(random.IntN(256))
		case 1:
			block = slices.Insert(block, at, 0xff, 0xff, 0xff, 0xff)
		default:
			block[at] += byte(random.IntN(5) - 2)
		}
		if blocks[which] = block; loadForged(t, path, uint16(1+i%2), blocks) {
			accepted++
		}
	}
	if accepted == 0 || accepted == attempts {
		t.Errorf("%d of %d were accepted, so one of the two paths was never taken", accepted, attempts)
	}
}

func TestForgedSliceThatOutrunsItsArray(t *testing.T) {
	path := filepath.Join(t.TempDir(), "forged")
	for length, want := range map[int]error{2: nil, 3: memyard.ErrBadFile} {
		// The root is a slice from element 1 of object 1, which is three int8.
		forge[[]int8](t, path, 2, []byte{byte(2 + 2*length), 1, 2, 7, 8, 9}, []byte{1, 0, 0, 0, 1, 1, 3, 1})
		if v, err := Load[[]int8](path, checked); !errors.Is(err, want) || err == nil && !slices.Equal(v, []int8{8, 9}) {
			t.Errorf("a length of %d gave %v and the error %v", length, v, err)
		}
	}
}

// No program can make a box that holds itself, and hashing one would overflow the stack.
func TestForgedBoxThatHoldsItself(t *testing.T) {
	box := any(wide{next: wide{names: [5]string{t.Name()}}})
	path := mustSave(t, map[any]any{box: nil, 1: box})
	if _, err := Load[map[any]any](path, checked); err != nil {
		t.Fatal(err)
	}
	for _, holder := range []*any{&(*wide)(boxOf(&box)).next, &(*wide)(boxOf(&(*wide)(boxOf(&box)).next)).next} {
		before, m := *holder, map[any]any{box: nil}
		*holder = box
		path = mustSave(t, m)
		*holder = before
		for _, o := range []Options{{}, checked} {
			if _, err := Load[map[any]any](path, o); !errors.Is(err, memyard.ErrBadFile) {
				t.Errorf("got error %v", err)
			}
		}
	}
}

func boxOf(i *any) unsafe.Pointer { return (*xunsafe.Interface)(unsafe.Pointer(i)).Data }

func FuzzLoad(f *testing.F) {
	blocks := sampleBlocks(f, file.Version)
	f.Add(blocks[0], blocks[1], blocks[2])
	path := filepath.Join(f.TempDir(), "forged")
	f.Fuzz(func(t *testing.T, values, text, index []byte) {
		loadForged(t, path, file.Version, [3][]byte{values, text, index})
	})
}
