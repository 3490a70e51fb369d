package command

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parse takes variables without their prefix.
func parse(args string, variables map[string]string) (settings, error) {
	getenv := func(name string) string {
		if suffix, ok := strings.CutPrefix(name, "ARGOCD_CLUSTERPROFILE_CONTROLLER_"); ok {
			return variables[suffix]
		}
		return ""
	}
	s, err := parseSettings(strings.Fields(args), getenv, io.Discard)
	s.kubeconfig = nil
	return s, err
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	got, err := parse("", nil)
	require.NoError(t, err)
	assert.Equal(t, settings{
		leaseName: "argocd-clusterprofile-controller", logLevel: slog.LevelInfo, logFormat: "json",
		metricsAddr: ":8080", probeAddr: ":8081",
	}, got)
}

func TestFlagsWinOverVariables(t *testing.T) {
	t.Parallel()
	variables := map[string]string{
		"CLUSTERPROFILE_PROVIDER_FILE": "env.yaml", "NAMESPACES": " a, b,,a,\n", "ENABLE_LEADER_ELECTION": "true",
		"LEADER_ELECTION_ID": "env", "DRY_RUN": "1", "LOGLEVEL": "WARN", "LOGFORMAT": "Text",
		"METRICS_ADDR": ":1", "PROBE_ADDR": ":2",
	}
	got, err := parse("", variables)
	require.NoError(t, err)
	assert.Equal(t, settings{
		providerFile: "env.yaml", namespaces: []string{"a", "b"}, leaderElection: true, leaseName: "env", dryRun: true,
		logLevel: slog.LevelWarn, logFormat: "text", metricsAddr: ":1", probeAddr: ":2",
	}, got)

	got, err = parse(`--clusterprofile-provider-file flag.yaml --cluster-profile-namespaces * --enable-leader-election=false
		--leader-election-id flag --dry-run=false --loglevel error --logformat json --metrics-addr :3 --probe-addr :4`, variables)
	require.NoError(t, err)
	assert.Equal(t, settings{
		providerFile: "flag.yaml", namespaces: []string{"*"}, leaseName: "flag",
		logLevel: slog.LevelError, logFormat: "json", metricsAddr: ":3", probeAddr: ":4",
	}, got)
}

func TestDebugWinsOverTheLevel(t *testing.T) {
	t.Parallel()
	for args, variables := range map[string]map[string]string{
		"--debug --loglevel error": nil,
		"--loglevel error":         {"DEBUG": "true"},
	} {
		got, err := parse(args, variables)
		require.NoError(t, err)
		assert.Equal(t, slog.LevelDebug, got.logLevel, args)
	}
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--loglevel loud":                     `--loglevel or ARGOCD_CLUSTERPROFILE_CONTROLLER_LOGLEVEL: "loud" is not one of`,
		"--logformat xml":                     `"xml" is not one of json, text`,
		"--cluster-profile-namespaces a,*":    "must stand alone",
		"--cluster-profile-namespaces team-*": `"team-*" is not a namespace name`,
		"--leader-election-id A_B":            `"A_B" is not a Lease name`,
		"--dry-run false":                     `unexpected argument "false"`,
		"--nope":                              "unknown flag: --nope",
	} {
		_, err := parse(args, nil)
		assert.ErrorContains(t, err, want)
	}
	_, err := parse("", map[string]string{"DRY_RUN": "yes"})
	assert.ErrorContains(t, err, `ARGOCD_CLUSTERPROFILE_CONTROLLER_DRY_RUN: invalid argument "yes"`)
}

func TestHelp(t *testing.T) {
	t.Parallel()
	var help strings.Builder
	_, err := parseSettings([]string{"--help"}, func(string) string { return "" }, &help)
	require.ErrorIs(t, err, pflag.ErrHelp)
	for _, want := range []string{"$ARGOCD_CLUSTERPROFILE_CONTROLLER_NAMESPACES", "--kubeconfig", "--context", "-n, --namespace"} {
		assert.Contains(t, help.String(), want)
	}
}
