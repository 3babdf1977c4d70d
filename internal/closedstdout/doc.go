// Package closedstdout makes writes to standard output fail in a program that was started with it closed.
//
// Go's runtime opens /dev/null in the place of a closed standard descriptor, so results would vanish
// without an error. Afterwards that cannot be told from a /dev/null that was asked for. So a C constructor,
// which runs before the runtime does, puts a descriptor there that cannot be written.
//
// Only a main package should import it.
package closedstdout
