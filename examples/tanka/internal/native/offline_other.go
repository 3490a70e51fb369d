//go:build !linux

package native

import "errors"

// offline calls start. Only Linux can keep its children from opening sockets.
func offline(start func(unprotected error)) { start(errors.ErrUnsupported) }
