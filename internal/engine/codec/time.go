package codec

import (
	"encoding/binary"
	"fmt"
	"maps"
	"sync/atomic"
	"time"
)

// A time is its Unix seconds, and then a word with the nanoseconds in its low bits
// and the sort of zone above them. A zone other than UTC and Local follows that.
const (
	timeSize  = 8 + 4
	zoneShift = 30
)

// The sorts of zone.
const (
	zoneUTC = iota
	zoneLocal
	zoneOther
	zoneNil // only for a *time.Location
)

func zoneSort(l *time.Location) uint32 {
	switch l {
	case time.UTC:
		return zoneUTC
	case time.Local:
		return zoneLocal
	case nil:
		return zoneNil
	default:
		return zoneOther
	}
}

func appendInstant(dst []byte, t time.Time, sort uint32) []byte {
	return le.AppendUint32(le.AppendUint64(dst, uint64(t.Unix())), uint32(t.Nanosecond())|sort<<zoneShift)
}

func appendTime(dst []byte, t time.Time) []byte {
	sort := zoneSort(t.Location())
	if dst = appendInstant(dst, t, sort); sort == zoneOther {
		return appendZone(dst, t)
	}
	return dst
}

func readTime(src []byte) (time.Time, int, error) {
	if len(src) < timeSize {
		return time.Time{}, 0, errMalformed
	}
	word := le.Uint32(src[8:])
	sort, nanos := word>>zoneShift, int64(word&(1<<zoneShift-1))
	if nanos >= 1e9 || sort == zoneNil {
		return time.Time{}, 0, errMalformed
	}
	t := time.Unix(int64(le.Uint64(src)), nanos)
	switch sort {
	case zoneUTC:
		return t.UTC(), timeSize, nil
	case zoneLocal:
		return t, timeSize, nil
	}
	r := fieldReader{src: src, at: timeSize}
	z := r.zone()
	if r.bad {
		return time.Time{}, 0, errMalformed
	}
	if z.hasRules {
		// Rules that give another clock reading are not those that the time had.
		if l := z.withRules(); l != nil {
			if name, offset := t.In(l).Zone(); offset == z.offset && name == string(z.abbreviation) {
				return t.In(l), r.at, nil
			}
		}
	}
	return t.In(z.fixed()), r.at, nil
}

func appendLocation(dst []byte, l *time.Location) []byte {
	sort := zoneSort(l)
	if dst = append(dst, byte(sort)); sort == zoneOther {
		return appendZone(dst, time.Unix(0, 0).In(l))
	}
	return dst
}

func readLocation(src []byte) (l *time.Location, n int, err error) {
	r := fieldReader{src: src}
	switch r.number(zoneNil) {
	case zoneUTC:
		l = time.UTC
	case zoneLocal:
		l = time.Local
	case zoneOther:
		switch z := r.zone(); {
		case r.bad:
		case !z.hasRules:
			l = z.fixed()
		default:
			if l = z.withRules(); l == nil {
				return nil, 0, fmt.Errorf("the time zone %q is unknown here; install the zone database or import time/tzdata", z.name)
			}
		}
	}
	return result(&r, l)
}

// A zone is what the public API tells of a time.Location at one instant.
type zone struct {
	encoding     []byte // all of it, which is the key of the tables below
	hasRules     bool   // such as daylight saving; otherwise its offset is fixed
	offset       int
	abbreviation []byte
	name         []byte // only if hasRules
}

func appendZone(dst []byte, t time.Time) []byte {
	at, l := len(dst), t.Location()
	abbreviation, offset := t.Zone()
	start, end := t.ZoneBounds()
	hasRules := !start.IsZero() || !end.IsZero() || l.String() != abbreviation
	dst = appendString(binary.AppendVarint(appendBool(dst, hasRules), int64(int32(offset))), abbreviation)
	if hasRules {
		dst = appendString(dst, l.String())
		if _, ok := writtenZones.get(dst[at:]); !ok {
			writtenZones.put(dst[at:], l)
		}
	}
	return dst
}

func (r *fieldReader) zone() zone {
	start := r.at
	z := zone{hasRules: r.flag(), offset: r.signed(), abbreviation: r.bytes()}
	if z.hasRules {
		z.name = r.bytes()
	}
	z.encoding = r.src[start:r.at]
	return z
}

// withRules returns the zone's Location, or nil if this process cannot find its rules.
func (z zone) withRules() *time.Location {
	l, ok := writtenZones.get(z.encoding)
	if !ok {
		l, ok = loadedZones.get(z.encoding)
	}
	if !ok {
		l, _ = time.LoadLocation(string(z.name))
		loadedZones.put(z.encoding, l)
	}
	return l
}

func (z zone) fixed() *time.Location {
	l, ok := fixedZones.get(z.encoding)
	if !ok {
		l = time.FixedZone(string(z.abbreviation), z.offset)
		fixedZones.put(z.encoding, l)
	}
	return l
}

var (
	// writtenZones holds the zones with rules that this process has stored. It never
	// forgets one, since a zone made by LoadLocationFromTZData cannot be found again.
	writtenZones zoneTable

	// These two save work, and are bounded because files choose their keys.
	loadedZones = zoneTable{limit: 2048}
	fixedZones  = zoneTable{limit: 2048}
)

// A zoneTable is read without a lock or an allocation, and copied for each addition.
// The world has some hundreds of zones.
type zoneTable struct {
	limit int // it starts afresh at this size, unless that is zero
	zones atomic.Pointer[map[string]*time.Location]
}

func (t *zoneTable) get(key []byte) (l *time.Location, ok bool) {
	if zones := t.zones.Load(); zones != nil {
		l, ok = (*zones)[string(key)]
	}
	return l, ok
}

func (t *zoneTable) put(key []byte, l *time.Location) {
	for {
		old, zones := t.zones.Load(), map[string]*time.Location{}
		if old != nil && len(*old) != t.limit {
			zones = maps.Clone(*old)
		}
		zones[string(key)] = l
		if t.zones.CompareAndSwap(old, &zones) {
			return
		}
	}
}
