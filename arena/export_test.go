package arena

// LeasesToTrim returns how many arenas the next trim of p would look at.
func LeasesToTrim(p *Pool) int {
	ls := p.allLeases()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.mayBeIdle)
}
