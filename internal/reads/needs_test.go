package reads_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/reads"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestNeedsAreRealPaths(t *testing.T) {
	repo := rig.Files("team/apps/web/main", "", "team/lib/a", "", "team/lib/b", "", "team/charts/db/values", "")
	repo["team/apps/web/lib"] = rig.Link("../../lib")
	recorder := reads.Record(repo)
	for _, name := range []string{"team/apps/web/lib/a", "team/apps/web/lib/missing", "tkrc.yaml", "team"} {
		_, _ = fs.Stat(recorder, name)
	}
	for _, dir := range []string{"team/charts", "team/apps"} {
		_, _ = fs.ReadDir(recorder, dir)
	}
	needs := recorder.Log().Needs(repo, "team/apps/web")
	assert.Equal(t, []reads.Need{
		{Path: "team/apps", Kind: reads.Parent}, {Path: "team/apps/web/lib", Kind: reads.File}, {Path: "team/charts", Kind: reads.Directory},
		{Path: "team/lib/a", Kind: reads.File}, {Path: "team/lib/missing", Kind: reads.Absent}, {Path: "tkrc.yaml", Kind: reads.Absent},
	}, needs)
	assert.Equal(t, ".;/team/apps/*;/team/charts;/team/lib/a;/team/lib/missing", reads.Annotation(repo, needs, "team/apps/web"))
}

func TestAnAnnotationUploadsALinkAsWellAsItsTarget(t *testing.T) {
	repo := rig.Files("apps/web/main", "", "apps/shared/a", "")
	repo["base"] = rig.Link("apps/shared")
	recorder := reads.Record(repo)
	_, err := fs.Stat(recorder, "base/a")
	require.NoError(t, err)
	annotation := reads.Annotation(repo, recorder.Log().Needs(repo, "apps/web"), "apps/web")
	assert.Equal(t, ".;/apps/shared/a;/base;/*", annotation)
	sent, _ := argo.Narrow(repo, "apps/web", annotation)
	assert.Equal(t, ".", sent)
}

func TestAnAnnotationCoversItsNeedsAndUploadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 2))
	randomPath := func() string {
		name := "."
		for range 1 + random.IntN(4) {
			name = path.Join(name, []string{"a", "a", "b", "c", "d", "e;f", "g "}[random.IntN(7)])
		}
		return name
	}
	for range 500 {
		var needs []reads.Need
		appDir := []string{".", "a", "a/b", "a/a/c"}[random.IntN(4)]
		for range 1 + random.IntN([]int{4, 80}[random.IntN(2)]) {
			needs = append(needs, reads.Need{Path: randomPath(), Kind: reads.Directory})
			if random.IntN(4) > 0 {
				needs[len(needs)-1] = reads.Need{Path: fmt.Sprint(randomPath(), "/file"), Kind: reads.File}
			}
		}
		annotation := reads.Annotation(rig.Files(), needs, appDir)
		require.Less(t, strings.Count(annotation, ";"), 24)
		sent, _ := argo.Narrow(rig.Files(), appDir, annotation)
		for _, need := range needs {
			require.True(t, need.CoveredBy(appDir, annotation) && argo.Contains(sent, need.Path), "%v of %s with %q", need, appDir, annotation)
		}
	}
}
