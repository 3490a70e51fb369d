//go:build !unix

package socket

import "io/fs"

func ownerOf(fs.FileInfo) (uid uint32, known bool) { return 0, false }
