package frozen

import (
	"slices"

	"github.com/memyard/memyard/frozen/internal/file"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/frozen/internal/walk"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Save writes v, which need not be frozen, to a file that [Load] opens in any process,
// build or later release, and on any CPU. What was shared in v is shared when it is
// loaded. Nothing may change v during the call.
//
// The file is replaced atomically and is on the disk when Save returns. After an
// error, a full disk or a crash, the old file is whole.
//
// A function, a channel or anything else that means nothing to another process must be nil or
// dropped, a singleton must have a name from [RegisterSingleton], and a type in an interface must
// be of a module that T reaches or that [Register] has added. Otherwise the error wraps [memyard.ErrInvalidArgument], names the field and says
// what to do.
func Save[T any](path string, v T) error { return SaveWith(path, v) }

// SaveWith is [Save] with rules. They do not change the file's type: it holds zero for what
// they drop.
func SaveWith[T any](path string, v T, rules ...Rule) error {
	return save(path, variableOf(xunsafe.Escaped(v)), rulesFor(rules, saving))
}

func save(path string, root variable, rules []layout.Rule) (err error) {
	defer finish(&err)
	defer layout.Catch(&err)
	g := walk.Scan(layout.NewSchema(root.typ, layout.Purpose{Job: layout.Filing, Writable: true}, rules), root.at, rules)
	defer g.Release()
	return file.Save(path, g)
}

// Load reads a file from [Save] into a frozen value, as [Copy] would have made it.
//
// A missing file gives an error that wraps fs.ErrNotExist. One that is truncated,
// damaged, of another kind or from a newer memyard gives [memyard.ErrBadFile]. If T
// differs from the saved type in the name, order or kind of any field, the error wraps
// [memyard.ErrTypeChanged] and names the first such field. Types may be renamed.
func Load[T any](path string, o Options) (T, error) {
	var zero T
	loaded := xunsafe.Escaped(zero)
	isFrozen, err := load(path, variableOf(loaded), o)
	if err == nil && !isFrozen {
		o.Rules = supplying(o.Rules)
		*loaded, err = Copy(*loaded, o)
	}
	if err != nil {
		return zero, err
	}
	return *loaded, nil
}

// load leaves a value that cannot go straight into an image in ordinary memory.
func load(path string, root variable, o Options) (isFrozen bool, err error) {
	defer finish(&err)
	defer layout.Catch(&err)
	rules := rulesFor(o.Rules, copying)
	schema := layout.NewSchema(root.typ, layout.Purpose{Job: layout.Filing, Writable: o.Writable}, rules)
	needsCopy := func(r Rule) bool {
		return r.open().Action&(layout.Drop|layout.Mutable|layout.Prepare|layout.Supply) != 0
	}
	if built := o.forImage(); !slices.ContainsFunc(o.Rules, needsCopy) {
		if isFrozen, err = file.Load(path, schema, root.at, built, o.MergePointers); isFrozen {
			o.Report.fill(built.Tally, schema.Root.Path)
		}
		if isFrozen || err != nil {
			return isFrozen, err
		}
		root.clear()
	}
	_, err = file.Load(path, schema, root.at, image.Options{WhyOrdinary: "it is going to be copied"}, false)
	return false, err
}
