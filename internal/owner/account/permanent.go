package account

import (
	"math/bits"

	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// PermanentMappings gives an owner mappings that are never unmapped, for users who may read
// memory after they have freed it. It keeps those that come back for later requests.
// The owner commits their pages with [Account.Commit], gives them back with
// [Account.Discard], and makes one call at a time.
type PermanentMappings struct {
	Account *Account
	idle    map[int][][]byte // by length
}

// Get returns a mapping of at least n > 0 bytes, none of which is charged. Lengths
// are powers of two, so that idle mappings fit later requests.
func (l *PermanentMappings) Get(n int) ([]byte, error) {
	length := max(n, vmem.PageSize(), 1<<bits.Len(uint(n-1))) // n, if the shift overflows
	if idle := l.idle[length]; len(idle) > 0 {
		l.idle[length] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	mapping, err := vmem.Reserve(length, hugepage.Alignment(length))
	if err != nil {
		return nil, Refused(err)
	}
	l.Account.Reserved.Add(int64(len(mapping)))
	return mapping, nil
}

// Put takes back a mapping from Get, none of which is charged.
func (l *PermanentMappings) Put(mapping []byte) {
	if l.idle == nil {
		l.idle = map[int][][]byte{}
	}
	l.idle[len(mapping)] = append(l.idle[len(mapping)], mapping)
}

// Discard undoes Commit and hugepage.Advise, but leaves the pages readable, as zeros.
func (a *Account) Discard(pages []byte) {
	hugepage.Withdraw(pages)
	vmem.Discard(pages)
	a.Refund(Mapped, int64(len(pages)))
}
