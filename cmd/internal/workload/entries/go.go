package entries

import "bytes"

// GoMap is the obvious store in plain Go.
type GoMap map[string][]byte

// Set implements Store.
func (m GoMap) Set(key, value []byte) error {
	m[string(key)] = bytes.Clone(value)
	return nil
}

// Get implements Store.
func (m GoMap) Get(dst, key []byte) ([]byte, bool) {
	value, ok := m[string(key)]
	return append(dst, value...), ok
}

// A CarefulMap is the store of a programmer who knows the sizes and keeps pointers out of
// the map: its keys are arrays, and its values are places in large blocks of values.
type CarefulMap struct {
	places map[[KeySize]byte]uint32
	blocks []*[valuesInBlock][ValueSize]byte
	used   uint32 // places
}

const valuesInBlock = 1 << 14

// NewCarefulMap returns an empty map.
func NewCarefulMap() *CarefulMap { return &CarefulMap{places: map[[KeySize]byte]uint32{}} }

// Set implements Store. It looks into the map once, so the value that it replaces, if
// any, keeps its room.
func (m *CarefulMap) Set(key, value []byte) error {
	if m.used%valuesInBlock == 0 {
		m.blocks = append(m.blocks, new([valuesInBlock][ValueSize]byte))
	}
	m.places[[KeySize]byte(key)] = m.used
	*m.valueAt(m.used) = [ValueSize]byte(value)
	m.used++
	return nil
}

// Get implements Store.
func (m *CarefulMap) Get(dst, key []byte) ([]byte, bool) {
	place, ok := m.places[[KeySize]byte(key)]
	if !ok {
		return dst, false
	}
	return append(dst, m.valueAt(place)[:]...), true
}

func (m *CarefulMap) valueAt(place uint32) *[ValueSize]byte {
	return &m.blocks[place/valuesInBlock][place%valuesInBlock]
}
