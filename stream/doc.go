// Package stream sends and receives the repository that Argo CD uploads to a
// plugin: a gzip-compressed tar, announced by a [Header].
//
// [Pack] and [Send] do what the repo server does. A [Store] receives an upload
// into memory, verifies it and returns an [Archive], which is an [io/fs.FS].
//
// Symbolic links keep their text. An archive is refused as a whole if a path or
// a link leaves it, by itself or through other links, unless the store is set to
// [Store.AllowEscapingLinks]. Links that dangle or loop
// are kept, and fail when they are read. Hard links, devices and pipes, which
// the repo server never sends, are left out.
package stream
