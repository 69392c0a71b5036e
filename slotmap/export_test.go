package slotmap

// Age moves the generations of the slots, all of which must be free, so that each
// can hold only that many more objects. Testing cannot wait for them to run out.
func (m *Map[T]) Age(objectsLeft uint32) {
	for number, chunk := range m.chunks {
		for i := 0; chunk != nil && i < int(chunkSlots[T]()); i++ {
			s := &m.slotsOf(number)[i]
			s.generation = max(s.generation, spent-2*objectsLeft)
		}
	}
}

// Exhaust pretends that an empty map has used every index.
func (m *Map[T]) Exhaust() {
	m.end = indexLimit - chunkSlots[T]()
	m.top, m.vacant = m.end, m.end
}

// FreeSlotsBeforeTheFirst returns how many slots All passes before it yields.
func (m *Map[T]) FreeSlotsBeforeTheFirst(first Handle[T], startedAt uint32) int {
	index, _ := m.decode(first)
	return int((index + m.top - startedAt) % m.top)
}

// Start returns the slot at which All starts.
func (m *Map[T]) Start() uint32 { return m.first.Load() }
