package frozen

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Load reads a file from [Save] into a frozen value, as [Copy] would have made it.
//
// A missing file gives an error that wraps fs.ErrNotExist. One that is truncated,
// damaged, of another kind or from a newer memyard gives [memyard.ErrBadFile]. If T
// differs from the saved type in the name, order or kind of any field, the error wraps
// [memyard.ErrTypeChanged] and names the first such field. Types may be renamed.
func Load[T any](path string, o Options) (T, error) {
	var zero T
	root := xunsafe.Escaped(zero)
	m, needsCopy, err := load(path, reflect.TypeFor[T](), unsafe.Pointer(root), o)
	if err != nil {
		return zero, err
	}
	loaded := *root
	// Until now, the image has only been referred to without write barriers.
	runtime.KeepAlive(m)
	if needsCopy {
		if loaded, err = Copy(loaded, o); err != nil {
			return zero, err
		}
	}
	return loaded, nil
}

// load fills root. It leaves to Copy a value that cannot go straight into an image.
func load(path string, t reflect.Type, root unsafe.Pointer, o Options) (m *image, needsCopy bool, err error) {
	defer catch(&err)
	s := newSchema(t, filing, o.Writable)
	file, err := savefile.OpenFile(path, fileHeader(t))
	if err != nil {
		fail(err)
	}
	defer file.Close()
	defer blameFile(file, path)

	l := &loader{fileIndex: readIndex(s, file), file: file}
	l.objects[0].addr = uintptr(root)
	lease := newLease(o)
	defer lease.abandon()
	if whyNoImage(l.cost, lease.isChecked) != "" || l.hasMaps && !s.knowsMaps {
		lease.chargeOrdinary(l.cost.total()) // so that a file which cannot fit is not even read
		if err := vmem.CheckGoSize(int(min(l.cost.total(), math.MaxInt))); err != nil {
			fail(account.Refused(err))
		}
		l.readAll(1, false)
		runtime.KeepAlive(root)
		return nil, true, nil
	}
	workers := workersFor(l.cost.total())
	l.image = newImage(l.cost, workers, lease)
	defer l.image.filled()
	builders := l.readAll(workers, o.Report != nil)
	runtime.KeepAlive(root)
	if !l.image.seal(builders) {
		return l.image, true, nil
	}
	if o.Report != nil {
		*o.Report = Report{}
		o.Report.addBuilders(l.image, builders)
	}
	return l.image, false, nil
}

// blameFile is deferred to put the file's name on a failure.
func blameFile(file *savefile.Reader, path string) {
	switch p := recover().(type) {
	case nil:
	case failure:
		switch _, isDamage := errors.AsType[damage](p.err); {
		case isDamage:
			fail(file.Damaged(p.err))
		case errors.Is(p.err, errChanged):
			fail(file.Damaged(errUncounted))
		case errors.Is(p.err, errEqualKeys):
			fail(file.Damaged(errEqualKeys))
		case errors.Is(p.err, memyard.ErrBadFile):
			panic(p)
		}
		fail(fmt.Errorf("%s: %w", path, p.err))
	default:
		panic(p)
	}
}

const errUncounted damage = "it holds more than its index counts"

// A loader is what the workers of one Load share.
type loader struct {
	*fileIndex
	file     *savefile.Reader
	image    *image // nil for ordinary memory
	lateMaps []*lateMap
}

func (l *loader) readAll(workers int, wantsNotes bool) []*builder {
	readers := make([]*reader, workers)
	builders := make([]*builder, workers)
	for i := range readers {
		readers[i] = newReader(l, wantsNotes)
		builders[i] = &readers[i].builder
	}
	held := readers[0].makeObjects()
	inParallel(len(l.sections)-l.firstText, workers, func(worker, i int) { readers[worker].readSection(l.firstText + i) })
	inParallel(l.firstText, workers, func(worker, i int) { readers[worker].readSection(i) })
	requireNoBoxHoldsItself(readers)
	finishLoadedMaps(builders, workers)
	runtime.KeepAlive(held)
	return builders
}

// finishLoadedMaps allows for a key that the runtime refuses to hash, such as a slice in an interface.
func finishLoadedMaps(builders []*builder, workers int) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case runtime.Error:
			fail(damage("a map has a key that no map can have: " + p.Error()))
		default:
			panic(p)
		}
	}()
	finishLateMaps(builders, workers)
}

// makeObjects gives every object its address, so that a reference to one need not wait
// for it to be read. The result keeps those in ordinary memory alive.
func (r *reader) makeObjects() (held []unsafe.Pointer) {
	for i := 1; i < len(r.objects); i++ {
		o := &r.objects[i]
		l := r.types[o.typeNumber].layout
		p := r.make(l, o.count)
		if o.addr = uintptr(p); r.image == nil {
			held = append(held, p)
		}
		if l.role == ofMap && o.count > 0 {
			o.lateMap = uint32(len(r.loader.lateMaps))
			r.loader.lateMaps = append(r.loader.lateMaps, r.openLate(l, p, o.count))
		}
	}
	return held
}

func (r *reader) readSection(number int) {
	data, err := r.file.Read(r.file.Blocks[number], r.buffer)
	if err != nil {
		fail(err)
	}
	r.buffer, r.rest = data, data
	isText := number >= r.firstText
	for s := r.sections[number]; s.elements > 0; s.object, s.first = s.object+1, 0 {
		o := &r.objects[s.object]
		l := r.types[o.typeNumber].layout
		n := int(min(s.elements, uint64(o.count-s.first)))
		switch r.current = s.object; {
		case n == 0 || l.isText() != isText:
			continue
		case l.role == ofMap:
			r.entries(&r.loader.lateMaps[o.lateMap].openMap, s.first, n)
		default:
			r.elements(l, xunsafe.Pointer(o.addr+uintptr(s.first)*l.size), n)
		}
		s.elements -= uint64(n)
	}
	require(len(r.rest) == 0, "a section goes on past its last element")
}
