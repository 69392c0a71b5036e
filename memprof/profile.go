package memprof

import (
	"io"
	"os"
	"runtime"
	"time"

	"github.com/google/pprof/profile"

	"github.com/memyard/memyard/internal/owner/registry"
)

// WriteProfile writes a profile in pprof's format, with symbols. It has the four
// views of Go's heap profile: inuse_space, which is the default, inuse_objects,
// alloc_space and alloc_objects. Samples carry the label "allocator".
func WriteProfile(w io.Writer) error { return collect().Write(w) }

func collect() *profile.Profile {
	b := newBuilder()
	for _, a := range registry.Allocated() {
		b.add(a.Site, a.Group, a.Blocks, a.Bytes, 0, 0)
	}
	for _, o := range registry.Owners() {
		for _, h := range o.Holdings() {
			if h.Blocks > 0 {
				b.add(h.Site, o.Group(), 0, 0, h.Blocks, h.Bytes)
			}
		}
	}
	return b.profile
}

// difference returns what has changed from one profile to a later one. It alters before.
func difference(before, after *profile.Profile) (*profile.Profile, error) {
	before.Scale(-1)
	delta, err := profile.Merge([]*profile.Profile{before, after})
	if err != nil {
		return nil, err
	}
	delta.TimeNanos, delta.DurationNanos = after.TimeNanos, after.TimeNanos-before.TimeNanos
	return delta, nil
}

type builder struct {
	profile   *profile.Profile
	functions map[string]*profile.Function
	locations map[profile.Line]*profile.Location
}

func newBuilder() *builder {
	return &builder{
		profile: &profile.Profile{
			SampleType: []*profile.ValueType{
				{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
				{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
			},
			DefaultSampleType: "inuse_space",
			PeriodType:        &profile.ValueType{Type: "space", Unit: "bytes"},
			Period:            int64(max(registry.Settings{}.WithDefaults().ProfileRate, 0)),
			TimeNanos:         time.Now().UnixNano(),
			// The flags tell pprof that it needs no binary.
			Mapping: []*profile.Mapping{{ID: 1, File: os.Args[0], HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}},
		},
		functions: map[string]*profile.Function{},
		locations: map[profile.Line]*profile.Location{},
	}
}

func (b *builder) add(site *registry.Site, allocator string, values ...int64) {
	sample := &profile.Sample{Value: values}
	if allocator != "" {
		sample.Label = map[string][]string{"allocator": {allocator}}
	}
	for frame := range site.Frames() {
		sample.Location = append(sample.Location, b.location(frame))
	}
	b.profile.Sample = append(b.profile.Sample, sample)
}

func (b *builder) location(frame runtime.Frame) *profile.Location {
	p := b.profile
	function := b.functions[frame.Function]
	if function == nil {
		function = &profile.Function{ID: uint64(len(p.Function) + 1), Name: frame.Function, SystemName: frame.Function, Filename: frame.File}
		b.functions[frame.Function], p.Function = function, append(p.Function, function)
	}
	line := profile.Line{Function: function, Line: int64(frame.Line)}
	location := b.locations[line]
	if location == nil {
		location = &profile.Location{ID: uint64(len(p.Location) + 1), Mapping: p.Mapping[0], Line: []profile.Line{line}}
		b.locations[line], p.Location = location, append(p.Location, location)
	}
	return location
}
