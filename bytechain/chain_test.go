package bytechain

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

const poison = 0xDD

// strictAllocator hands out dirty memory, poisons what is freed and panics at a
// free that is not exactly one live block.
type strictAllocator struct {
	mu    sync.Mutex
	sizes map[*byte]int
	live  int
	limit int
}

func newStrict(t *testing.T) *strictAllocator {
	a := &strictAllocator{sizes: map[*byte]int{}, limit: math.MaxInt}
	t.Cleanup(func() {
		if a.live != 0 {
			t.Errorf("%d bytes leaked", a.live)
		}
	})
	return a
}

func (a *strictAllocator) TryAlloc(n int) ([]byte, error) {
	b, err := a.TryAllocUninit(n)
	clear(b)
	return b, err
}

func (a *strictAllocator) TryAllocUninit(n int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n > a.limit-a.live {
		return nil, memyard.ErrOutOfMemory
	}
	b := bytes.Repeat([]byte{poison}, n)[:n:n]
	if n > 0 {
		a.sizes[&b[0]] = n
		a.live += n
	}
	return b, nil
}

func (a *strictAllocator) Free(b []byte) {
	if b = b[:cap(b)]; len(b) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sizes[&b[0]] != len(b) {
		panic(memyard.ErrInvalidFree)
	}
	delete(a.sizes, &b[0])
	a.live -= len(b)
	testkit.Fill(b, poison)
}

func borrowed(parts ...string) *Chain {
	c := new(Chain)
	for _, part := range parts {
		c.Borrow([]byte(part))
	}
	return c
}

func wantBytes(t *testing.T, c *Chain, want string) {
	t.Helper()
	if got := c.AppendTo(nil); string(got) != want || c.Len() != len(want) {
		t.Fatalf("chain has %.80q with Len %d, want %.80q", got, c.Len(), want)
	}
}

// shadowed is a chain and the flat slice that it must equal.
type shadowed struct {
	*Chain
	flat []byte
}

// mutate applies one random change to s, with other as the source of sharing.
func (s *shadowed) mutate(t *testing.T, random *rand.Rand, from memyard.Allocator, other *shadowed) {
	data := make([]byte, random.IntN(1<<random.IntN(10)))
	for i := range data {
		data[i] = byte(random.IntN(200))
	}
	var err error
	added := len(data)
	switch op := random.IntN(14); op {
	case 0:
		s.Borrow(data)
	case 1:
		var b []byte
		if b, err = from.TryAlloc(len(data) + random.IntN(3)); err == nil {
			s.Adopt(b[:copy(b, data)], from)
		} else {
			added = 0
		}
	case 2, 3:
		added, err = s.Write(data)
	case 4:
		var b []byte
		if b, err = s.Reserve(len(data) + random.IntN(100)); !testkit.IsFilled(b, 0) || cap(b) != len(b) {
			t.Fatalf("Reserve gave %x with capacity %d", b, cap(b))
		}
		added = copy(b, data)
		s.Commit(added)
	case 5:
		var n int64
		n, err = s.ReadFrom(iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(data))))
		added = int(n)
	case 6:
		if added, err = 0, s.Prepend(data); err == nil {
			s.flat = slices.Concat(data, s.flat)
		}
	case 7:
		s.AppendShared(other.Chain)
		data, added = other.flat, len(other.flat)
	case 8:
		end := random.IntN(other.Len() + 1)
		start := random.IntN(end + 1)
		s.AppendSlice(other.Chain, start, end)
		data, added = other.flat[start:], end-start
	default:
		added, err = 0, s.shrink(t, random, op)
	}
	if err != nil && !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Fatal(err)
	}
	s.flat = append(s.flat, data[:added]...)
}

func (s *shadowed) shrink(t *testing.T, random *rand.Rand, op int) error {
	switch n := random.IntN(s.Len() + 1); op {
	case 9, 10:
		s.Discard(n)
		s.flat = s.flat[n:]
	case 11:
		s.Truncate(n)
		s.flat = s.flat[:n]
	case 12:
		flat, err := s.Flatten()
		if err == nil && (!bytes.Equal(flat, s.flat) || len(s.segments()) > 1) {
			t.Fatalf("Flatten gave %x in %d segments, want %x", flat, len(s.segments()), s.flat)
		}
		return err
	default:
		s.Release()
		s.flat = nil
	}
	return nil
}

func (s *shadowed) check(t *testing.T, random *rand.Rand) {
	wantBytes(t, s.Chain, string(s.flat))
	for segment := range s.Segments() {
		if len(segment) == 0 || cap(segment) != len(segment) {
			t.Fatalf("a segment has length %d and capacity %d", len(segment), cap(segment))
		}
	}
	at := random.IntN(len(s.flat) + 1)
	got := make([]byte, 9)
	if n, _ := s.NewReader().ReadAt(got, int64(at)); !bytes.Equal(got[:n], s.flat[at:min(at+9, len(s.flat))]) {
		t.Fatalf("ReadAt %d gave %x", at, got[:n])
	}
}

// runModel changes a few chains at random, all sharing with each other.
// from is also where adopted blocks come from.
func runModel(t *testing.T, seed uint64, from memyard.Allocator) {
	random := rand.New(rand.NewPCG(seed, 0))
	chains := []*shadowed{{Chain: New(from)}, {Chain: New(from)}, {Chain: new(Chain)}}
	for range 400 {
		s, other := chains[random.IntN(len(chains))], chains[random.IntN(len(chains))]
		s.mutate(t, random, from, other)
		for _, each := range chains {
			each.check(t, random)
		}
		if want := bytes.Compare(s.flat, other.flat); s.Compare(other.Chain) != want || s.Equal(other.Chain) != (want == 0) {
			t.Fatalf("seed %d: Compare gave %d, want %d", seed, s.Compare(other.Chain), want)
		}
	}
	for _, s := range chains {
		s.Release()
	}
}

func TestChainsMatchFlatSlices(t *testing.T) {
	for seed := range uint64(100) {
		a := newStrict(t)
		if seed%2 == 1 {
			a.limit = 3000
		}
		runModel(t, seed, a)
	}
}

func TestCompareIgnoresSplits(t *testing.T) {
	for _, c := range []struct {
		x, y *Chain
		want int
	}{
		{borrowed("ab", "", "c"), borrowed("a", "bc"), 0},
		{borrowed("ab"), borrowed("a", "bc"), -1},
		{borrowed("a", "bd"), borrowed("ab", "cz"), +1},
		{borrowed(""), borrowed(), 0},
	} {
		if c.x.Compare(c.y) != c.want || c.y.Compare(c.x) != -c.want || c.x.Equal(c.y) != (c.want == 0) {
			t.Errorf("%q against %q is not %d", c.x.AppendTo(nil), c.y.AppendTo(nil), c.want)
		}
	}
}

func TestSmallWritesShareSegmentsAndLargeOnesAreSplit(t *testing.T) {
	a := newStrict(t)
	c := New(a)
	defer c.Release()
	for range 10_000 {
		_ = c.WriteByte('x')
	}
	if n := len(c.segments()); n > 8 {
		t.Errorf("10,000 bytes lie in %d segments", n)
	}
	_, _ = c.WriteString(strings.Repeat("y", 1<<20))
	c.Discard(c.Len() - 1)
	wantBytes(t, c, "y")
	if a.live > largestBlock || c.Held() != a.live {
		t.Errorf("one byte pins %d, and Held says %d", a.live, c.Held())
	}
}

func TestLastReleaseOnAnyGoroutineFrees(t *testing.T) {
	a := newStrict(t)
	for range 200 {
		src := New(a)
		_, _ = src.WriteString("payload")
		var shared, done sync.WaitGroup
		shared.Add(4)
		for range 4 {
			done.Go(func() {
				c := New(a)
				defer c.Release()
				c.AppendShared(src)
				shared.Done()
				_ = c.Prepend([]byte("<"))
				_ = c.WriteByte('>')
				if got := c.AppendTo(nil); string(got) != "<payload>" {
					t.Errorf("a viewer has %q", got)
				}
			})
		}
		shared.Wait()
		_, _ = src.WriteString("more")
		src.Release()
		done.Wait()
	}
}

func TestMisuseIsRefusedAndChangesNothing(t *testing.T) {
	c := borrowed("abc")
	for _, misuse := range []func(){
		func() { c.Discard(-1) },
		func() { c.Discard(4) },
		func() { c.Truncate(-1) },
		func() { c.Truncate(4) },
		func() { c.AppendSlice(c, -1, 1) },
		func() { c.AppendSlice(c, 2, 1) },
		func() { c.AppendSlice(c, 0, 4) },
		func() { c.Commit(1) },
		func() { _, _ = c.Reserve(2); c.Commit(3) },
		func() { _, _ = c.Reserve(2); c.Commit(-1) },
		func() { _, _ = c.Reserve(2); c.Commit(0); c.Commit(1) },
		func() { _, _ = c.Reserve(2); _, _ = c.Write(nil); c.Commit(1) },
		func() { _, _ = c.Reserve(2); _ = c.Prepend(nil); c.Commit(1) },
		func() { _, _ = c.Reserve(2); _, _ = c.Flatten(); c.Commit(1) },
		func() { _, _ = c.ReadFrom(countReader(-1)) },
		func() { _, _ = c.ReadFrom(countReader(1 << 20)) },
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, misuse)
		wantBytes(t, c, "abc")
	}
	if _, err := c.Reserve(-1); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("Reserve(-1) gave %v", err)
	}
	if _, err := c.Reserve(math.MaxInt - 3); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Errorf("an absurd Reserve gave %v", err)
	}
}

// countReader claims to have read that many bytes.
type countReader int

func (n countReader) Read([]byte) (int, error) { return int(n), nil }

func TestLengthNeverWraps(t *testing.T) {
	c := borrowed("abc")
	c.size = math.MaxInt - 1
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { c.AppendShared(c) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { c.Borrow([]byte("de")) })
	if _, err := c.WriteString("de"); err == nil || c.Prepend([]byte("de")) == nil {
		t.Error("a write took the length past MaxInt")
	}
}

func TestPlacesMayWrap(t *testing.T) {
	c := &Chain{list: list{origin: math.MaxInt - 2}}
	c.AppendShared(borrowed("ab", "cd", "ef", "gh"))
	if err := iotest.TestReader(c.NewReader(), []byte("abcdefgh")); err != nil {
		t.Error(err)
	}
}

func TestReleaseGoesOnAfterAnAllocatorPanics(t *testing.T) {
	a := newStrict(t)
	c := New(a)
	c.Adopt([]byte("foreign"), a)
	_, _ = c.WriteString("ours")
	testkit.PanicsWith(t, memyard.ErrInvalidFree, c.Release)
	wantBytes(t, c, "ours")
	c.Release()
}

func TestReadFromKeepsWhatCameBeforeAnError(t *testing.T) {
	var c Chain
	n, err := c.ReadFrom(iotest.DataErrReader(io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrClosedPipe))))
	if n != 3 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %d, %v", n, err)
	}
	wantBytes(t, &c, "abc")
}

func TestWriteToLeavesTheChainAlone(t *testing.T) {
	c := borrowed("ab", "cd")
	if n, err := c.WriteTo(c); n != 4 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
	wantBytes(t, c, "abcdabcd")
}

func TestAQueueStaysSmall(t *testing.T) {
	a := newStrict(t)
	c := New(a)
	defer c.Release()
	for range 50_000 {
		c.Borrow([]byte("abc"))
		_ = c.Prepend([]byte("h"))
		_, _ = c.WriteString("defg")
		c.Discard(max(c.Len()-40, 0))
	}
	if len(c.data) > 100 || a.live > 2*largestBlock {
		t.Errorf("40 bytes take a list of %d and %d bytes of blocks", len(c.data), a.live)
	}
}

func TestReadingAndSharingAllocateNothing(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("sync.Pool drops entries under the race detector")
	}
	src := borrowed("abc", "defgh", "ijklmnop")
	var c Chain
	var r Reader
	allocs := testing.AllocsPerRun(100, func() {
		r.Reset(src)
		_, _ = r.Peek(10)
		_, _ = r.ReadUintBE(4)
		_, _ = r.ReadUvarint()
		_ = r.ReadShared(&c, 5)
		_ = r.Range(2, func([]byte) {})
		_, _ = r.WriteTo(io.Discard)
		_, _ = src.NewReader().ReadByte()
		c.Release()
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// A chain that was long once must not pay for that each time it is reused.
func TestMakingRoomLeavesUnusedEntriesAlone(t *testing.T) {
	var c Chain
	for range 1000 {
		c.Borrow([]byte("x"))
	}
	c.Release()
	marked := len(c.links) / 4
	c.links[marked].place = -1
	c.Borrow([]byte("payload"))
	if err := c.Prepend([]byte("header ")); err != nil || string(c.AppendTo(nil)) != "header payload" {
		t.Fatal(err, c.AppendTo(nil))
	}
	if c.links[marked].place != -1 {
		t.Error("the whole list was cleared")
	}
	if c.Release(); slices.ContainsFunc(c.data, func(b []byte) bool { return b != nil }) {
		t.Error("a moved entry was left behind")
	}
}
