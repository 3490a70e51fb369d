//go:build !unix

package engine

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Without descriptor passing, isolated plugins run in the one process.
const canIsolate = false

func newSession() *syscall.SysProcAttr               { return nil }
func newLine() (*net.UnixConn, *os.File, error)      { return nil, nil, errors.ErrUnsupported }
func inheritedLine() (*net.UnixConn, error)          { return nil, errors.ErrUnsupported }
func sendFiles(*net.UnixConn, []*os.File) error      { return errors.ErrUnsupported }
func receiveFiles(*net.UnixConn) ([]*os.File, error) { return nil, errors.ErrUnsupported }
