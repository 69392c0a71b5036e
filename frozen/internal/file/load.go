package file

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/savefile"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Load reads a file into the zero variable at root, as o says. Some values cannot go straight
// into an image, because where their parts belong takes a scan of the whole. It then reports
// false, and the value has to be loaded into ordinary memory and copied.
func Load(path string, s *layout.Schema, root unsafe.Pointer, o image.Options, mergesPointers bool) (ok bool, err error) {
	file, err := savefile.OpenFile(path, Header(s.Root.Type))
	if err != nil {
		return false, err
	}
	defer file.Close()
	ok, err = read(file, s, root, o, mergesPointers)
	switch _, isDamage := errors.AsType[damage](err); {
	case err == nil, errors.Is(err, memyard.ErrBadFile):
		return ok, err
	case errors.Is(err, image.ErrEqualKeys) && o.WhyOrdinary == "": // only an ordinary map can set them apart
		return false, nil
	case errors.Is(err, image.ErrEqualKeys):
		return false, file.Damaged(image.ErrEqualKeys)
	case isDamage:
		return false, file.Damaged(err)
	}
	return false, fmt.Errorf("%s: %w", path, err)
}

func read(file *savefile.Reader, s *layout.Schema, root unsafe.Pointer, o image.Options, mergesPointers bool) (ok bool, err error) {
	defer layout.Catch(&err)
	r := &reader{index: readIndex(s, file), mergesPointers: mergesPointers, standards: standards{}, staged: map[*layout.Op]unsafe.Pointer{}}
	placement := r.place(s)
	if placement == nil && o.WhyOrdinary == "" {
		return false, nil
	}
	r.Init(o, placement)
	defer r.Release()
	defer r.text.Release()
	r.objects[0].at, r.objects[0].in = uintptr(root), image.Ordinary
	held := r.makeObjects()
	r.readObjects(input{file: file, blocks: r.textBlocks}, true)
	r.readObjects(input{file: file, blocks: r.valueBlocks}, false)
	r.text.Release()
	requireNoBoxHoldsItself(r.nestings)
	ok = r.seal() == ""
	runtime.KeepAlive(held)
	runtime.KeepAlive(root)
	return ok, nil
}

// place goes by all references that the types allow. It returns nil where that is too coarse.
func (r *reader) place(s *layout.Schema) *image.Placement {
	p := new(image.Placement)
	var addEdges func(holder, l *layout.Layout) bool
	addEdges = func(holder, l *layout.Layout) bool {
		if l.Role == layout.OfMap {
			return addEdges(holder, l.Key) && addEdges(holder, l.Elem)
		}
		for i := range l.Ops {
			switch o := &l.Ops[i]; {
			case o.Guard != "":
				return false
			case o.Kind == layout.Array && !addEdges(holder, o.Elem):
				return false
			case o.Kind == layout.Slice, o.Kind == layout.Pointer, o.Kind == layout.Map:
				p.NoteReference(holder, o.Elem)
			case o.Kind == layout.Interface:
				for _, listed := range r.types {
					if listed.isNamed && listed.Type.Implements(o.Type) {
						p.NoteReference(holder, listed.Layout)
					}
				}
			}
		}
		return true
	}
	for _, l := range s.ByID() {
		if !addEdges(l, l) {
			return nil
		}
	}
	// Whether a node lies on a cycle through an object is not known when it is read.
	if r.mergesPointers && slices.ContainsFunc(r.objects[1:], func(o loadedObject) bool { return r.layoutOf(&o).HasPointers }) {
		return nil
	}
	p.Settle()
	return p
}

// seal allows for a key that the runtime refuses to hash, such as a slice in an interface.
func (r *reader) seal() (whyOrdinary string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case runtime.Error:
			layout.Fail(damage("a map has a key that no map can have: " + p.Error()))
		default:
			panic(p)
		}
	}()
	return r.Seal()
}

// makeObjects gives every object its address, so that a reference to one need not wait for it
// to be read. Arrays of bytes wait in scratch, since only their references tell whether they
// are strings. The result keeps the ordinary objects alive.
func (r *reader) makeObjects() (held []unsafe.Pointer) {
	textSize := uint64(0)
	for i := 1; i < len(r.objects); i++ {
		o := &r.objects[i]
		l, ref := r.layoutOf(o), image.Ref{At: image.Nothing(), In: image.ReadOnly}
		switch via := l.Via(); {
		case l.IsText():
			o.at, textSize = uintptr(textSize), textSize+uint64(o.count)
			continue
		case l.Role == layout.OfMap:
			ref = r.NewMap(via, l, o.count, image.Shared)
		case o.count > 0 && l.Size > 0:
			var node image.Node
			r.New(&node, l, uintptr(o.count)*l.Size)
			ref = r.FinishShared(&node, via, l)
		}
		if o.at, o.in = uintptr(ref.At), ref.In; ref.In == image.Ordinary {
			held = append(held, ref.At)
		}
	}
	r.text, r.textCopies = image.NewScratch(textSize), map[int]*textCopies{}
	return held
}

func (r *reader) readObjects(in input, isText bool) {
	r.input = in
	for r.current = range r.objects {
		o := &r.objects[r.current]
		l, ref := r.layoutOf(o), image.Ref{At: xunsafe.Pointer(o.at), In: o.in}
		switch {
		case l.IsText() != isText:
		case isText && r.current > 0:
			r.read(r.text.Bytes()[o.at:][:o.count])
		case l.Role == layout.OfMap:
			var m image.Map
			r.entries(&m, l, ref.In, o.count)
			r.FillMap(&m, ref)
		default:
			r.elements(l, ref, o.count)
		}
	}
	require(!r.hasMore(), "it goes on past its last element")
}
