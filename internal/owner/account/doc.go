// Package account is how an owner gets memory and answers for it. An [Account] keeps
// the budget charged, counts what is committed, and makes the owner known to package
// registry. Package budget explains how memory is taken back.
//
// # Asking for memory
//
// [Account.Charge] and [Account.Commit] call nobody, so they are safe under any lock
// and right for memory that the owner can do without. [Account.Reserve],
// [Account.Alloc] and [Retry] take memory back before they fail. They, and
// [Account.Admit], [Account.Left] and [Account.Share], call the hooks of any owner,
// this one included, so the caller may hold only outer locks (see package invariant).
//
// An owner calls Admit before work that it cannot undo or that disturbs others, such
// as evicting for a large entry. An owner that can spill stays within Share.
//
// # Giving memory back
//
// The hooks in [Options] are called from any goroutine, several at once, also during
// and after Close, and perhaps from inside the owner's own request. So a hook:
//   - uses TryLock on any lock that is ever held while memory is asked for;
//   - asks for no memory, except by Charge;
//   - runs no callback of the user's, who may be the asker and hold any lock.
//
// A Trim that skips something because of a lock calls [Account.NoteIdle] again.
package account
