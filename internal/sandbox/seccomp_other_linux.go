//go:build !amd64 && !arm64

package sandbox

// Other architectures have other calls, such as socketcall, and no filter is written for them.

func (Policy) filter() []byte { return nil }

func offlineFilter() []byte { return nil }
