//go:build unix && !linux

package proc

import "syscall"

func hasLivingMember(int) bool { return true }

func dieWithParent(*syscall.SysProcAttr) {}
