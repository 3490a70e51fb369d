// Package buildinfo says which build of the program is running.
package buildinfo

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/cmpkit/cmpkit/internal/wire"
)

const sdkModule = "github.com/cmpkit/cmpkit"

// version is set by the linker in a release build.
var version string

// Read describes the binary. ExtraBuildInfo names the SDK's own version.
func Read() *wire.VersionMessage {
	message := &wire.VersionMessage{GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = new(debug.BuildInfo)
	}
	message.Version = cmp.Or(version, build.Main.Version, "(devel)")
	sdk := message.GetVersion()
	for _, module := range build.Deps {
		if module.Path == sdkModule && module.Replace == nil {
			sdk = module.Version
		}
	}
	message.ExtraBuildInfo = "cmpkit " + sdk
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			message.GitCommit = setting.Value
		case "vcs.time":
			message.BuildDate = setting.Value
		case "vcs.modified":
			message.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
		}
	}
	return message
}
