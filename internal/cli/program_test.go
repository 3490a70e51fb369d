package cli_test

import (
	"context"
	"flag"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/testing/clitest"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestHelp(t *testing.T) {
	t.Parallel()
	overview := run(t, "", "--help")
	assert.Equal(t, overview, run(t, "", "help"))
	assert.Contains(t, overview.Stdout, "--socket-dir")
	assert.NotContains(t, overview.Stdout, "(default 0")
	for _, name := range []string{"serve", "render", "discover", "params", "health", "version", "say"} {
		assert.Regexp(t, `(?m)^  `+name+` +\w`, overview.Stdout)
		// Help must not depend on plugins that load.
		help := run(t, "", name, "--greeting=", "-h")
		assert.Equal(t, clitest.Result{Stdout: help.Stdout}, run(t, "", "help", name))
		assert.Contains(t, help.Stdout, "Usage:\n  plugin "+name)
		for _, flag := range regexp.MustCompile(`(?m)^  plugin `+name+` .*?(--[a-z-]+)`).FindAllStringSubmatch(help.Stdout, -1) {
			assert.Regexp(t, `(?m)^ +(-\w, )?`+flag[1]+` `, help.Stdout, "an example uses a flag that is not listed")
		}
	}
	assert.NotContains(t, run(t, "", "render", "--help").Stdout, "--stall-timeout")
}

func TestMistakesInTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := clitest.Tree(t, files{"echo.txt": ""})
	for line, message := range map[string]string{
		"rendre .":                      `unknown command "rendre"`,
		"--colour":                      "unknown flag: --colour",
		"render . --colour":             `Run "plugin render --help" for usage.`,
		"render":                        "give the app's directory",
		"render . ..":                   `unexpected argument ".."`,
		"render . -o table":             `--output is "table", not yaml or json`,
		"params . -o yaml":              `--output is "yaml", not table or json`,
		"render . -p tier":              `--param "tier" is not name=text`,
		"render . -p =x":                `--param "=x" is not name=text`,
		"render . -p a=1 -p a=2":        "--param a is given twice; for an array write a[]=item",
		"render . -e TIER":              `--env "TIER" is not NAME=value`,
		"render . -e ARGOCD_ENV_TIER=x": "pass --env TIER=...",
		"render . --source 1":           "need --app",
		"render . --loglevel loud":      `--loglevel is "loud"`,
		"--logformat xml":               `--logformat is "xml"`,
		"--max-packed lots":             `"lots" is not a size`,
		"serve now":                     `unexpected argument "now"`,
		"health now":                    `unexpected argument "now"`,
		"version now":                   `unexpected argument "now"`,
	} {
		t.Run(line, func(t *testing.T) {
			clitest.AssertFails(t, run(t, dir, strings.Fields(line)...), cmdline.StatusUsage, message)
		})
	}
}

func TestFlagsComeFromAnywhere(t *testing.T) {
	t.Parallel()
	say := func(variable string, args ...string) clitest.Result {
		cmd := command(t, "", args...)
		cmd.Env = append(cmd.Env, variable)
		return clitest.Run(t, cmd)
	}
	const greeting = "ARGOCD_CMP_SERVER_GREETING=hey"
	assert.Equal(t, `"hey" ["a"]`+"\n", say(greeting, "say", "a").Stdout)
	assert.Equal(t, `"hi" ["a"]`+"\n", say(greeting, "--greeting", "hi", "say", "a").Stdout)
	assert.Equal(t, `"hi" ["a" "-b"]`+"\n", say(greeting, "say", "a", "--greeting", "hi", "--", "-b").Stdout)
	clitest.AssertFails(t, say("ARGOCD_CMP_SERVER_WORKERS=many", "say", "a"), cmdline.StatusUsage, "ARGOCD_CMP_SERVER_WORKERS: ")
}

func TestSubcommandNeedsNoPlugins(t *testing.T) {
	t.Parallel()
	clitest.AssertFails(t, run(t, "", "render", ".", "--greeting="), cmdline.StatusFailed, "plugin: the greeting is empty\n")
	assert.Equal(t, clitest.Result{Stdout: `"" ["a"]` + "\n"}, run(t, "", "say", "a", "--greeting="))
	clitest.AssertFails(t, run(t, "", "say"), cmdline.StatusFailed, "plugin: there is nothing to say\n")
}

func TestExtensionCannotHideAName(t *testing.T) {
	t.Parallel()
	for message, change := range map[string]func(*cli.Binary){
		`subcommand cannot be called "render"`: func(b *cli.Binary) { b.AddedCommands = []cmdline.Command{{Name: "render"}} },
		"cannot declare --loglevel":            func(b *cli.Binary) { b.AddedFlags.String("loglevel", "", "") },
	} {
		var stderr strings.Builder
		binary := &cli.Binary{Console: cmdline.Console{Err: &stderr}, ServerFlags: func(*pflag.FlagSet) {}, AddedFlags: new(flag.FlagSet)}
		change(binary)
		assert.Equal(t, cmdline.StatusFailed, binary.Run(t.Context(), []string{"version"}))
		assert.Contains(t, stderr.String(), message)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	got := run(t, "", "version", "--greeting=")
	assert.Regexp(t, `^plugin \S+ \(cmpkit \S+, go`, got.Stdout)
	assert.Contains(t, got.Stdout, runtime.GOOS+"/"+runtime.GOARCH)
	assert.Equal(t, got, run(t, "", "--version"))
}

func TestHealth(t *testing.T) {
	t.Parallel()
	sockets := rig.Dir(t)
	health := func(args ...string) clitest.Result {
		return clitest.Run(t, rig.SidecarCommand(t, clitest.Binary(t), sockets, append([]string{"health", "--greeting=rude"}, args...)...))
	}
	clitest.AssertFails(t, health(), cmdline.StatusFailed, "not healthy: there is no socket at "+rig.Socket(sockets, "moody-v1.auto"))

	server := rig.StartSidecar(t, rig.SidecarCommand(t, clitest.Binary(t), sockets), sockets, "greeter")
	assert.Equal(t, clitest.Result{}, health())
	assert.NotContains(t, server.Log.String(), `"request"`)
	clitest.AssertFails(t, health("--router-name", "other"), cmdline.StatusFailed, "other.sock")

	server.Kill()
	_, err := os.Stat(rig.Socket(sockets, "greeter"))
	require.NoError(t, err, "a killed server leaves its sockets")
	clitest.AssertFails(t, health(), cmdline.StatusFailed, "not healthy: no server answers at ")
}

func TestAProgramsOwnNamesOutrankLaterOnes(t *testing.T) {
	t.Parallel()
	var stdout strings.Builder
	printing := func(name string, text *string) cmdline.Command {
		return cmdline.Command{Name: name, Run: func(context.Context, []string) error {
			_, err := stdout.WriteString(*text)
			return err
		}}
	}
	var builtIn, bundled string
	binary := &cli.Binary{
		Console: cmdline.Console{Err: &stdout}, AddedFlags: new(flag.FlagSet),
		ServerFlags: func(flags *pflag.FlagSet) { flags.StringVar(&builtIn, "later", "", "") },
	}
	binary.AddBundledFlags(func(flags *flag.FlagSet) { flags.StringVar(&bundled, "also-later", "", "") })
	own, alsoOwn := binary.AddedFlags.String("later", "", ""), binary.AddedFlags.String("also-later", "", "")
	binary.BundledCommands, binary.AddedCommands = []cmdline.Command{printing("new", new("bundled"))}, []cmdline.Command{printing("new", own)}

	assert.Zero(t, binary.Run(t.Context(), []string{"new", "--later", "a", "--also-later", "b"}))
	assert.Equal(t, []string{"a", "b", "", ""}, []string{stdout.String(), *alsoOwn, builtIn, bundled})
}
