// Package misuse holds one test of the whole module: every method of every exported
// type is called on that type's nil value, its zero value and a closed one. Each call
// must return or panic, and never end the process or hang.
package misuse
