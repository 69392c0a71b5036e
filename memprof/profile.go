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
// alloc_space and alloc_objects. Samples in use carry the label "allocator".
func WriteProfile(w io.Writer) error {
	b := newBuilder()
	for _, h := range registry.Allocated() {
		b.add(h.Site, nil, h.Blocks, h.Bytes, 0, 0)
	}
	for _, o := range registry.Owners() {
		labels := map[string][]string{"allocator": {o.Group()}}
		for _, h := range o.Holdings() {
			if h.Blocks > 0 {
				b.add(h.Site, labels, 0, 0, h.Blocks, h.Bytes)
			}
		}
	}
	return b.profile.Write(w)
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

func (b *builder) add(site *registry.Site, labels map[string][]string, values ...int64) {
	sample := &profile.Sample{Value: values, Label: labels}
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
