// Package misuse holds tests of the whole module. Every method of every exported
// type is called on that type's nil value, its zero value and a closed one. Each call
// must return or panic, and never end the process or hang. And a copy of an owner must
// work or panic at its first call.
package misuse
