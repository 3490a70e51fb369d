package sandbox

import (
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

const (
	readRights  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	writeRights = readRights | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym |
		ll.AccessFSRefer | ll.AccessFSResolveUnix
	// fileRights are those that a rule for anything but a directory can have.
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSResolveUnix

	dnsPort = 53
)

// versions stops at the last that brought a right. The library's own best effort is
// not used: on version 1 it would enforce nothing.
var versions = []landlock.Config{
	{}, landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9, landlock.V10,
}

func landlockVersion() int {
	for abi := len(versions) - 1; abi > 0; abi-- {
		// The library also knows which kernels claim a version that they get wrong.
		if ruleset, _, err := versions[abi].NewRulesetFD(); err == nil {
			_ = os.NewFile(uintptr(ruleset), "ruleset").Close()
			return abi
		}
	}
	return 0
}

func (p Policy) landlock() (landlock.Config, []landlock.Rule) {
	config := versions[p.Kernel.Landlock]
	var rules []landlock.Rule
	allow := func(rights landlock.AccessFSSet, paths ...string) {
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil {
				continue
			}
			rights := rights & config.HandledAccessFS
			if !info.IsDir() {
				rights &= fileRights
			}
			rules = append(rules, landlock.PathAccess(rights, path).IgnoreIfMissing())
		}
	}
	allow(readRights, p.Read...)
	allow(writeRights, p.Write...)
	allow(writeRights, os.DevNull)

	switch {
	case p.Network:
		config.HandledAccessNet = 0
	case len(p.Ports) > 0 && p.Kernel.Landlock >= abiTCP:
		// Port zero is one that the kernel picks, as it does for any client.
		rules = append(rules, landlock.BindTCP(0), landlock.ConnectTCP(dnsPort))
		for _, port := range p.Ports {
			rules = append(rules, landlock.ConnectTCP(uint16(port)))
		}
		if p.Kernel.LimitsUDP() {
			rules = append(rules, landlock.BindUDP(0), landlock.ConnectSendUDP(dnsPort))
		}
	}
	return config, rules
}
