package helm

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
)

type settings struct {
	ReleaseName string `param:"release-name" title:"Release name" help:"By default, the Application's name."`
	Namespace   string `param:"release-namespace" title:"Release namespace" help:"What templates see as .Release.Namespace. By default, the destination's."`

	ValueFiles    []string          `param:"value-files" title:"Value files" help:"Paths, globs or URLs; a later one wins. A leading / is the repository's root."`
	IgnoreMissing bool              `param:"ignore-missing-value-files" title:"Ignore missing value files" help:"Pass over value files that do not exist."`
	Values        string            `param:"values" title:"Values" help:"YAML that wins over the value files."`
	Set           map[string]string `param:"set" title:"Set values" help:"As Helm's --set, such as image.tag. These win over values."`
	SetString     map[string]string `param:"set-string" title:"Set strings" help:"As Helm's --set-string: a value is never a number or a boolean."`
	SetFile       map[string]string `param:"set-file" title:"Set values from files" help:"As Helm's --set-file: a value is the text of the file at a path."`

	KubeVersion string   `param:"kube-version" title:"Kubernetes version" help:"By default, the destination cluster's."`
	APIVersions []string `param:"api-versions" title:"API versions" help:"As group/version or group/version/Kind. By default, the destination cluster's."`

	SkipCRDs             bool `param:"skip-crds" title:"Skip CRDs" help:"Leave out what is in crds/."`
	SkipTests            bool `param:"skip-tests" title:"Skip tests" help:"Leave out test hooks."`
	SkipSchemaValidation bool `param:"skip-schema-validation" title:"Skip schema validation" help:"Do not check the values against values.schema.json."`
}

// Parameters announces the fields of an Application's helm block. The chart's value
// files are offered in a tooltip, since an announced value would be a default.
func (Plugin) Parameters(_ context.Context, req *cmp.Request) ([]params.Announcement, error) {
	announcements, err := params.Announce[settings]()
	at := slices.IndexFunc(announcements, func(a params.Announcement) bool { return a.Name == "value-files" })
	if offered := offer(req.Files()); err == nil && len(offered) > 0 {
		announcements[at].Tooltip += " This chart has: " + strings.Join(offered, ", ")
	}
	return announcements, err
}

// ParameterNames makes it a [cmp.ParameterLister].
func (Plugin) ParameterNames() (names []string) {
	announcements, _ := params.Announce[settings]()
	for _, a := range announcements {
		names = append(names, a.Name)
	}
	return names
}

// offer returns the YAML files near the top of a chart that have "values" in their path.
func offer(chart fs.FS) (files []string) {
	const maxDepth, maxFiles = 2, 50
	if _, err := fs.Stat(chart, "Chart.yaml"); err != nil {
		return nil
	}
	_ = fs.WalkDir(chart, ".", func(name string, entry fs.DirEntry, err error) error {
		switch extension := strings.ToLower(path.Ext(name)); {
		case err != nil || name == ".":
		case len(files) == maxFiles:
			files = append(files, "and more")
			return fs.SkipAll
		case entry.IsDir():
			if name == "templates" || name == "charts" || entry.Name()[0] == '.' || strings.Count(name, "/") >= maxDepth {
				return fs.SkipDir
			}
		case strings.Contains(name, "values") && (extension == ".yaml" || extension == ".yml"):
			files = append(files, name)
		}
		return nil
	})
	return files
}
