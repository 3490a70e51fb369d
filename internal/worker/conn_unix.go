//go:build unix

package worker

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// Supported reports whether this system can run workers.
const Supported = true

// connDescriptor is where the first of a command's ExtraFiles lands.
const connDescriptor = 3

func newSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// newConn returns the two ends of a connection that can carry descriptors.
func newConn() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(ends[1]), "worker")
	if ours, err = openConn(ends[0]); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func inheritedConn() (*net.UnixConn, error) { return openConn(connDescriptor) }

func openConn(descriptor int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(descriptor), "worker")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("not a Unix socket"), conn.Close())
	}
	return unixConn, nil
}

func sendFiles(conn *net.UnixConn, files []*os.File) error {
	var descriptors []int
	for _, file := range files {
		descriptors = append(descriptors, int(file.Fd()))
	}
	var rights []byte
	if descriptors != nil {
		rights = syscall.UnixRights(descriptors...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func receiveFiles(conn *net.UnixConn) ([]*os.File, error) {
	const mostFiles = 2
	control := make([]byte, syscall.CmsgSpace(4*mostFiles))
	n, controlSize, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, descriptor := range descriptors {
		files = append(files, os.NewFile(uintptr(descriptor), "archive"))
	}
	return files, err
}
