// Package latergc lets the heap grow further between collections; the memory limit still bounds it.
//
// It is a package so that it starts before the cloud SDKs do. At the default setting their
// tables cause a collection before main, which takes a third of a quick verb's time.
package latergc

import "runtime/debug"

func init() { debug.SetGCPercent(300) }
