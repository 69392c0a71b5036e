package account

// MayCauseEvictions reports whether a request of this account could make a cache evict.
func (a *Account) MayCauseEvictions() bool { return a.member.MayCauseEvictions() }
