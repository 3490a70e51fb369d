package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRegister1000 times the real binary, installed with the chart's
// defaults, from its start until it has registered 1,000 waiting profiles.
func BenchmarkRegister1000(b *testing.B) {
	const profiles = 1000
	binary := filepath.Join(b.TempDir(), objectName)
	out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../cmd/"+objectName).CombinedOutput()
	require.NoError(b, err, "%s", out)

	var writes int
	var peakMiB float64
	for b.Loop() {
		b.StopTimer()
		r := installChart(b, oidcProviders)
		for i := range profiles {
			provider := access("oidc")
			provider.Cluster.Server = fmt.Sprintf("https://member-%d.example.com", i)
			provider.Cluster.CertificateAuthorityData = r.env.Config.CAData
			r.createProfile(b, fmt.Sprintf("member-%d", i), provider)
		}

		b.StartTimer()
		replica := startController(b, binary, r.args)
		replica.awaitMetric(b, fmt.Sprintf(`argocd_clusterprofile_secret_writes_total{verb="create"} %d`, profiles))
		b.StopTimer()

		replica.awaitMetric(b, `workqueue_depth{controller="clusterprofile",name="clusterprofile",priority="0"} 0`)
		peakMiB = max(peakMiB, peakResidentMiB(b, replica.cmd.Process.Pid))
		require.Zero(b, replica.stop(syscall.SIGTERM))
		writes += len(slices.DeleteFunc(r.writes(b), func(write string) bool { return !strings.HasSuffix(write, " secrets") }))
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
	b.ReportMetric(float64(writes)/float64(b.N*profiles), "writes/profile")
	b.ReportMetric(peakMiB, "peak-MiB")
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func peakResidentMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	match := peakResident.FindSubmatch(status)
	require.NotNil(b, match)
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return kib / 1024
}
