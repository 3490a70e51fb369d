package kustomize

import (
	stdcmp "cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
	"github.com/cmpkit/cmpkit/stages/fetch"
	"github.com/cmpkit/cmpkit/stages/internal/chart"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// inflate renders helmCharts, for which Kustomize would run helm, and makes them resources.
func (s *scope) inflate(ctx context.Context, k *types.Kustomization) error {
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil {
		home = stdcmp.Or(k.HelmGlobals.ChartHome, home)
	}
	for _, entry := range k.HelmCharts {
		rendered, err := s.renderChart(ctx, home, entry)
		for i := 0; err == nil && i < len(rendered); i++ {
			// Kustomize leaves such an object's namespace to the chart.
			err = objects.SetAnnotation(rendered[i], konfig.HelmGeneratedAnnotation, "true")
		}
		if err != nil {
			return fmt.Errorf("helmCharts: %s: %w", entry.Name, err)
		}
		file := s.put(s.add(s.dir, "chart "+entry.Name, nil), rendered)
		k.Resources = append(k.Resources, path.Base(file.name))
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

func (s *scope) renderChart(ctx context.Context, home string, entry types.HelmChart) (cmp.Manifests, error) {
	name, err := releaseName(entry)
	if err != nil {
		return nil, err
	}
	loaded, err := s.loadChart(ctx, home, entry)
	if err != nil {
		return nil, err
	}
	values, err := s.chartValues(ctx, entry, loaded.DefaultValues())
	if err != nil {
		return nil, err
	}
	s.usesInherited = s.usesInherited || entry.Namespace == ""
	if len(entry.ApiVersions) == 0 {
		entry.ApiVersions = s.settings.APIVersions
	}
	return loaded.Render(ctx, s.req, chart.Release{
		Name: name, Namespace: stdcmp.Or(entry.Namespace, s.namespace), Values: values,
		KubeVersion: stdcmp.Or(entry.KubeVersion, s.settings.KubeVersion), APIVersions: entry.ApiVersions,
		SkipCRDs: !entry.IncludeCRDs, SkipHooks: entry.SkipHooks, SkipTests: entry.SkipTests,
	})
}

func releaseName(entry types.HelmChart) (string, error) {
	switch {
	case entry.NameTemplate == "":
		return stdcmp.Or(entry.ReleaseName, "release-name"), nil
	case entry.ReleaseName != "":
		return "", errors.New("it has both releaseName and nameTemplate")
	}
	// These functions cannot read the sidecar's variables.
	parsed, err := template.New("nameTemplate").Funcs(sprig.HermeticTxtFuncMap()).Parse(entry.NameTemplate)
	var name strings.Builder
	if err == nil {
		err = parsed.Execute(&name, nil)
	}
	return name.String(), err
}

// loadChart prefers a chart that is where Kustomize would have unpacked it.
func (s *scope) loadChart(ctx context.Context, home string, entry types.HelmChart) (*chart.Chart, error) {
	if entry.Name == "" {
		return nil, errors.New("a chart has no name")
	}
	if entry.Repo != "" && entry.Version != "" {
		home = path.Join(home, entry.Name+"-"+entry.Version)
	}
	dir, _, err := s.dir.resolve(path.Join(home, entry.Name))
	if err == nil {
		loaded, err := chart.Load(ctx, repofile.Tree{FS: dir.files, Root: dir.sent}, dir.name)
		if err != nil {
			return nil, err
		}
		return loaded, loaded.BuildDependencies(ctx, s.req, s.fetcher)
	}
	if entry.Repo == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path.Join(home, entry.Name), err)
	}
	if entry.Devel {
		entry.Version = stdcmp.Or(entry.Version, ">=0.0.0-0")
	}
	if err := s.admit(); err != nil {
		return nil, err
	}
	archive, err := s.fetcher.Chart(ctx, s.req, fetch.Chart{Repository: entry.Repo, Name: entry.Name, Version: entry.Version})
	if err != nil {
		return nil, err
	}
	return chart.LoadArchive(entry.Name+"-"+archive.Version+".tgz", archive.Data)
}

// chartValues merges valuesInline with valuesFile, or else with the chart's defaults,
// and lays additionalValuesFiles over that.
func (s *scope) chartValues(ctx context.Context, entry types.HelmChart, text []byte) (values map[string]any, err error) {
	if entry.ValuesFile != "" {
		text, err = s.read(ctx, entry.ValuesFile)
	}
	if err == nil {
		text, err = mergeInline(ctx, text, entry)
	}
	if err == nil {
		values, err = chart.MergeValues(nil, stdcmp.Or(entry.ValuesFile, "values"), text)
	}
	for _, ref := range entry.AdditionalValuesFiles {
		if err == nil {
			text, err = s.read(ctx, ref)
		}
		if err == nil {
			values, err = chart.MergeValues(values, ref, text)
		}
	}
	return values, err
}

func (s *scope) read(ctx context.Context, ref string) ([]byte, error) {
	ref, err := s.file(ctx, ref)
	if err != nil {
		return nil, err
	}
	return s.ReadFile(s.dir.join(ref).abs())
}

func mergeInline(ctx context.Context, text []byte, entry types.HelmChart) ([]byte, error) {
	mode := stdcmp.Or(entry.ValuesMerge, "override")
	if mode != "override" && mode != "merge" && mode != "replace" {
		return nil, fmt.Errorf("valuesMerge is %q, and must be merge, override or replace", mode)
	}
	if len(entry.ValuesInline) == 0 {
		return text, nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil && mode != "replace" {
		return nil, fmt.Errorf("%s: %w", stdcmp.Or(entry.ValuesFile, "values.yaml"), err)
	}
	if mode == "replace" || len(document.Content) == 0 {
		return marshal(entry.ValuesInline)
	}
	inline, err := yaml.FromMap(entry.ValuesInline)
	if err != nil {
		return nil, err
	}
	stronger, weaker := inline, yaml.NewRNode(document.Content[0])
	if mode == "merge" {
		stronger, weaker = weaker, stronger
	}
	var values map[string]any
	// A merge consults the OpenAPI schema.
	err = exclusively(ctx, false, func() error {
		merged, err := merge2.Merge(stronger, weaker.Copy(), yaml.MergeOptions{})
		if err == nil {
			values, err = merged.Map()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("merging valuesInline: %w", err)
	}
	return sigsyaml.Marshal(values)
}
