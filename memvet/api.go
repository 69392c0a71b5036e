package memvet

import (
	"go/types"
	"strings"
)

const modulePath = "github.com/memyard/memyard"

// An effect is what a function does to memory. A receiver counts as the first
// operand. The owner is the first operand if that points to one of memyard's
// types, and the target is the operand after the owner, or else the first.
type effect uint32

const (
	allocates   effect = 1 << iota // the first result is the caller's to give back
	collected                      // ... but the collector will do, if the caller never does
	frees                          // the target, up to its capacity
	byLength                       // ... or only up to its length
	takesOver                      // the target, in a way that is not followed
	views                          // the results point into the first operand
	byHandle                       // the target is a checked handle, which may be stale
	returnsSelf                    // the result is the first operand again
	resets                         // ends the views of the first operand
	releases                       // ... which then needs no more giving back
	closes                         // what the owner allocated needs no free
	marks                          // the result is for rewinds
	rewinds                        // ends the views that were made since the target
	inspects                       // looks at addresses and sizes, never at memory
	plainTypes                     // type arguments must hold no Go pointer
	ifBacked                       // ... if the options have a Backing
	wholeBlock                     // the target must start where its block does
	startsEmpty                    // the result needs no giving back until a call fills it
	holds                          // the result refers to the first operand, and survives its reset

	// A function with only these remarks is otherwise treated as an unknown one.
	fills       // the first operand
	allOrNone   // ... unless it returns an error
	lends       // the parameters of its callback, or the variables of a loop over its result, end with each turn
	storesBytes // it copies its operands to where the collector does not look
	inArena     // the result may point into the operand after the first
	freezes     // what the first result refers to is read-only
	interns     // ... because other values may share it
	givesCopy   // its first result, or the value in a loop over it, is a copy of an entry
	holdsKey    // its callback must not write to the key
	holdsAll    // ... nor to any other
	mustClose   // the result is an owner, which a program may also keep until it exits

	resizes = frees | allocates
	opens   = allocates | startsEmpty | mustClose
	remarks = fills | allOrNone | lends | storesBytes | inArena | freezes | interns | givesCopy | holdsKey | holdsAll | mustClose
)

// api lists functions by package and by name, with methods as Type.Method. A Try
// form has the effect of its plain form. The tests fail if an entry fits no function,
// or if a function that is named like an allocation or a free has none.
var api = map[string]map[string]effect{
	"": {
		"Allocator.Alloc": allocates,
		"Allocator.Free":  frees,
		"Current.Use":     lends,
	},
	"malloc": {
		"Alloc":             allocates,
		"AllocUninit":       allocates,
		"Realloc":           resizes | wholeBlock,
		"Free":              frees | wholeBlock,
		"Heap.Alloc":        allocates | fills,
		"Heap.AllocUninit":  allocates | fills,
		"Heap.AllocAligned": allocates | fills,
		"Heap.Realloc":      resizes | wholeBlock,
		"Heap.Free":         frees | wholeBlock,
		"Local.Alloc":       allocates,
		"Local.AllocUninit": allocates,
		"Local.Free":        frees | wholeBlock,
		"Heap.SizeOf":       inspects,
		"Heap.Close":        resets | closes | releases,
		"LocalNew":          allocates | collected | plainTypes,
		"LocalDelete":       frees,
		"New":               allocates | plainTypes,
		"Delete":            frees,
		"Ptr.Get":           views,
		"Ptr.IsNil":         inspects,
		"MakeSlice":         allocates | plainTypes,
		"Append":            resizes | plainTypes,
		"FreeSlice":         frees,
		"Slice.Get":         views,
		"Slice.Truncate":    returnsSelf,
		"Slice.Len":         inspects,
		"Slice.Cap":         inspects,
		"NewHeap":           opens,
		"Heap.NewLocal":     holds,
	},
	"jemalloc": {
		"Allocator.Alloc":       allocates,
		"Allocator.AllocUninit": allocates,
		"Allocator.Free":        frees | wholeBlock,
	},
	"bytepool": {
		"Pool.Alloc":       allocates | fills,
		"Pool.AllocUninit": allocates | fills,
		"Pool.ReadOnce":    allocates,
		"Pool.Keep":        takesOver | allocates,
		"Pool.Free":        frees,
		"Pool.FreePart":    frees | byLength,
		"Pool.Borrow":      lends,
		"Pool.Owns":        inspects,
		"Pool.Close":       resets | closes | releases,
		"New":              opens,
	},
	"bytechain": {
		"New":                 allocates | collected | startsEmpty,
		"Chain.Adopt":         takesOver | fills,
		"Chain.AppendShared":  fills,
		"Chain.AppendSlice":   fills,
		"Chain.Write":         fills,
		"Chain.WriteString":   fills,
		"Chain.WriteByte":     fills | allOrNone,
		"Chain.Prepend":       fills | allOrNone,
		"Chain.ReadFrom":      fills,
		"Chain.Reserve":       views | fills | allOrNone,
		"Chain.ReserveUninit": views | fills | allOrNone,
		"Chain.NewReader":     holds,
		"Chain.Segments":      holds,
		"Chain.Flatten":       views,
		"Chain.Release":       resets | releases,
	},
	"arena": {
		"New":                    views,
		"MakeSlice":              views,
		"MakeSliceUninit":        views,
		"Append":                 views,
		"Contains":               inspects,
		"Arena.Alloc":            views,
		"Arena.AllocUninit":      views,
		"Arena.AllocAligned":     views,
		"Arena.CloneBytes":       views,
		"Arena.CloneString":      views,
		"Arena.CloneToString":    views,
		"Arena.NewWriter":        views,
		"Arena.Mark":             marks,
		"Arena.Rewind":           rewinds,
		"Arena.Reset":            resets,
		"Arena.Close":            resets | releases,
		"Writer.Bytes":           views,
		"Writer.String":          views,
		"ConcurrentNew":          views,
		"ConcurrentMakeSlice":    views,
		"Concurrent.Alloc":       views,
		"Concurrent.CloneString": views,
		"Concurrent.Reset":       resets,
		"Concurrent.Close":       resets,
		"Pool.Get":               allocates,
		"Pool.Put":               frees,
		"Pool.Do":                lends,
		"Pool.Abandon":           takesOver,
	},
	"slotmap": {
		"NewMap":    plainTypes | ifBacked,
		"Map.New":   views,
		"Map.Get":   views | byHandle,
		"Map.Free":  frees | byHandle,
		"Map.Reset": resets,
		"Map.Close": resets,
	},
	"offmap": {
		"New":               plainTypes | opens,
		"ValuesOf":          plainTypes | holds,
		"Map.View":          lends,
		"Map.Update":        lends | holdsAll | fills,
		"Bytes.View":        lends,
		"Bytes.GetMany":     lends,
		"Bytes.Update":      lends | holdsAll | fills,
		"Bytes.All":         lends,
		"Bytes.Set":         storesBytes | fills | allOrNone,
		"Values.Update":     lends | holdsAll,
		"Values.All":        lends,
		"Concurrent.GetIn":  inArena,
		"NewBytes":          opens,
		"Map.Set":           fills | allOrNone,
		"Map.Get":           givesCopy,
		"Map.All":           givesCopy,
		"Map.Close":         resets | releases,
		"Bytes.Close":       resets | releases,
		"Values.Get":        givesCopy,
		"Concurrent.Get":    givesCopy,
		"Concurrent.All":    givesCopy,
		"Concurrent.Update": holdsKey,
	},
	"offcache": {
		"Cache.All":         lends,
		"Cache.GetMany":     lends,
		"Cache.Update":      lends | holdsKey,
		"Cache.Set":         storesBytes,
		"Cache.SetWithTTL":  storesBytes,
		"Cache.SetIfAbsent": storesBytes,
		"Typed.GetIn":       inArena,
		"Typed.Update":      holdsKey,
		"Typed.Get":         givesCopy,
		"Typed.All":         givesCopy,
	},
	"records": {
		"Buffer.All":        lends,
		"Buffer.AppendFunc": lends | fills,
		"Buffer.Append":     storesBytes | fills | allOrNone,
		"Sorter.Sorted":     lends,
		"Sorter.AppendFunc": lends | fills,
		"Sorter.Append":     storesBytes | fills | allOrNone,
		"NewBuffer":         opens,
		"NewSorter":         opens,
		"Buffer.Close":      resets | releases,
		"Sorter.Close":      resets | releases,
	},
	"frozen": {
		"Copy": freezes,
		"Load": freezes,
	},
	"intern": {
		"Value":           interns,
		"Table.Transform": interns,
	},
	"adapt/arrowmem": {
		"Allocator.Allocate":   allocates,
		"Allocator.Reallocate": resizes,
		"Allocator.Free":       frees,
	},
	"adapt/grpcmem": {
		"Pool.Get": allocates | collected,
		"Pool.Put": frees,
	},
	"compat/arena": {
		"New":                      views,
		"MakeSlice":                views,
		"Append":                   views,
		"Arena.AllocBytes":         views,
		"Arena.AllocString":        views,
		"Arena.AllocBytesToString": views,
		"Arena.Reset":              resets,
		"ArenaPool.Get":            allocates | collected,
		"ArenaPool.Put":            frees,
	},
	"compat/gomem": {
		"ScalableMemoryAllocator.Malloc":   allocates | collected,
		"ScalableMemoryAllocator.Read":     allocates | collected,
		"ScalableMemoryAllocator.Free":     frees | byLength,
		"ScalableMemoryAllocator.Recycle":  closes,
		"RecyclableMemory.NextN":           views,
		"RecyclableMemory.AddRecycleBytes": takesOver,
		"RecyclableMemory.Recycle":         resets,
	},
	"compat/z": {
		"Calloc":                    allocates,
		"CallocNoRef":               allocates,
		"Free":                      frees,
		"Mmap":                      allocates,
		"Munmap":                    frees,
		"NewAllocator":              allocates,
		"Allocator.Allocate":        views,
		"Allocator.AllocateAligned": views,
		"Allocator.Copy":            views,
		"Allocator.Reset":           resets,
		"Allocator.Release":         resets | releases,
		"AllocatorPool.Get":         allocates,
		"AllocatorPool.Return":      frees,
		"NewBuffer":                 allocates,
		"NewBufferTmp":              allocates,
		"NewBufferPersistent":       allocates,
		"Buffer.WithAutoMmap":       returnsSelf,
		"Buffer.WithMaxSize":        returnsSelf,
		"Buffer.Allocate":           views,
		"Buffer.SliceAllocate":      views,
		"Buffer.Slice":              views,
		"Buffer.Bytes":              views,
		"Buffer.Data":               views,
		"Buffer.Reset":              resets,
		"Buffer.Release":            resets | releases,
		"MmapFile.Bytes":            views,
		"MmapFile.Slice":            views,
		"MmapFile.AllocateSlice":    views,
		"MmapFile.Close":            resets,
		"MmapFile.Delete":           resets,
	},
}

// oneGoroutine lists the types that only one goroutine may use at a time.
var oneGoroutine = map[string]string{
	"arena":        "Arena",
	"compat/arena": "Arena",
	"malloc":       "Local",
}

// Names that the checks rely on besides those above.
const (
	defaultHeap   = modulePath + "/malloc.Default"
	backingField  = "Backing"  // of slotmap.Options
	writableField = "Writable" // of frozen.Options
	rulesField    = "Rules"
	reportField   = "Report"
	refField      = "Ref" // of z.Allocator, with which anyone can release it
)

// relativePath returns the path of a public package within memyard.
func relativePath(path string) (relative string, ok bool) {
	if path == modulePath {
		return "", true
	}
	relative, ok = strings.CutPrefix(path, modulePath+"/")
	return relative, ok && api[relative] != nil
}

// nameOf returns fn's name in the form that api uses.
func nameOf(fn *types.Func) string {
	name := strings.TrimPrefix(fn.Name(), "Try")
	if receiver := fn.Signature().Recv(); receiver != nil && namedOf(receiver.Type()) != nil {
		return namedOf(receiver.Type()).Name() + "." + name
	}
	return name
}

func effectOf(fn *types.Func) effect {
	if fn == nil || fn.Pkg() == nil {
		return 0
	}
	if relative, ok := relativePath(fn.Pkg().Path()); ok {
		return api[relative][nameOf(fn)]
	}
	return 0
}

// isOwner reports whether t is an allocator, arena or the like, and not memory.
func isOwner(t types.Type) bool {
	_, isPointer := t.Underlying().(*types.Pointer)
	_, ok := relativePath(packageOf(t))
	return ok && (isPointer || types.IsInterface(t))
}

func isForOneGoroutine(t types.Type) bool {
	relative, ok := relativePath(packageOf(t))
	return ok && isOwner(t) && oneGoroutine[relative] == namedOf(t).Name()
}
