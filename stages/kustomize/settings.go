package kustomize

// settings are the fields of an Application's source.kustomize. Those that
// source.helm has too take a prefix, so that the two can share a pipe.
type settings struct {
	NamePrefix string           `param:"name-prefix" title:"Name prefix" help:"Kustomize: replaces the kustomization's namePrefix"`
	NameSuffix string           `param:"name-suffix" title:"Name suffix" help:"Kustomize: replaces the kustomization's nameSuffix"`
	Namespace  string           `param:"kustomize-namespace" title:"Kustomize namespace" help:"Kustomize: replaces the kustomization's namespace"`
	Images     []string         `param:"images" title:"Images" help:"Kustomize: name:tag, name@digest or name=other:tag"`
	Replicas   map[string]int64 `param:"replicas" title:"Replicas" help:"Kustomize: counts, by the workload's name"`

	Labels                map[string]string `param:"common-labels" title:"Common labels" help:"Kustomize: labels for every object, selector and template"`
	ForceLabels           bool              `param:"force-common-labels" title:"Force common labels" help:"Kustomize: replace labels that the kustomization has"`
	LabelWithoutSelector  bool              `param:"label-without-selector" title:"Label without selector" help:"Kustomize: keep common-labels out of selectors and templates"`
	LabelIncludeTemplates bool              `param:"label-include-templates" title:"Label templates" help:"Kustomize: with label-without-selector, still label templates"`

	Annotations         map[string]string `param:"common-annotations" title:"Common annotations" help:"Kustomize: annotations for every object and template"`
	ForceAnnotations    bool              `param:"force-common-annotations" title:"Force common annotations" help:"Kustomize: replace annotations that the kustomization has"`
	AnnotationsEnvsubst bool              `param:"common-annotations-envsubst" title:"Variables in annotations" help:"Kustomize: substitute Argo CD's build variables in common-annotations"`

	Patches                 string   `param:"patches" title:"Patches" help:"Kustomize: a YAML list of patches, applied after the kustomization's"`
	Components              []string `param:"components" title:"Components" help:"Kustomize: components to add"`
	IgnoreMissingComponents bool     `param:"ignore-missing-components" title:"Ignore missing components" help:"Kustomize: skip those of components that do not exist"`

	KubeVersion string   `param:"kustomize-kube-version" title:"Kubernetes version for helmCharts" help:"Kustomize: replaces the cluster's version"`
	APIVersions []string `param:"kustomize-api-versions" title:"API versions for helmCharts" help:"Kustomize: replace the cluster's APIs"`

	LoadRestrictor string `param:"load-restrictor" title:"Load restrictor" enum:"LoadRestrictionsRootOnly,LoadRestrictionsNone" help:"Kustomize: LoadRestrictionsNone lets a kustomization read files anywhere in the repository"`
}

// edits reports whether the settings change a kustomization.
func (s settings) edits() bool {
	return s.NamePrefix+s.NameSuffix+s.Namespace+s.Patches != "" ||
		len(s.Images)+len(s.Replicas)+len(s.Labels)+len(s.Annotations)+len(s.Components) > 0
}
