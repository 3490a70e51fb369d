package clusterprofile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

const (
	builtinPrefix = "argo-cd-builtin-"
	builtinAWS    = builtinPrefix + "aws"
	builtinAzure  = builtinPrefix + "azure"
	builtinGCP    = builtinPrefix + "gcp"

	builtinCommand = "argocd-k8s-auth"

	execAPIV1         = "client.authentication.k8s.io/v1"
	execAPIV1beta1    = "client.authentication.k8s.io/v1beta1"
	execExtensionName = "client.authentication.k8s.io/exec"
)

// eksClusterName is EKS's rule for names. It also keeps the one argument that
// a profile supplies from looking like a flag.
var eksClusterName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]{0,99}$`)

func isBuiltin(name string) bool {
	return name == builtinAWS || name == builtinAzure || name == builtinGCP
}

// execFor returns the credential command for an access provider that is built
// in or among providers.
func execFor(profileName string, access v1alpha1.AccessProvider, providers []Provider) (execConfig, error) {
	if isBuiltin(access.Name) {
		return builtinExec(profileName, access)
	}
	provider := providers[slices.IndexFunc(providers, func(p Provider) bool { return p.Name == access.Name })]
	return execConfig{
		Command:            provider.Command,
		Args:               expandArgs(provider.Args, profileName, access.Cluster.Server),
		Env:                provider.Env,
		APIVersion:         provider.APIVersion,
		InstallHint:        provider.InstallHint,
		ProvideClusterInfo: provider.ProvideClusterInfo,
		Extension:          execExtension(access.Cluster),
	}, nil
}

func builtinExec(profileName string, access v1alpha1.AccessProvider) (execConfig, error) {
	args := []string{strings.TrimPrefix(access.Name, builtinPrefix)}
	if access.Name == builtinAWS {
		name, err := awsClusterName(profileName, access.Cluster)
		if err != nil {
			return execConfig{}, err
		}
		args = append(args, "--cluster-name", name)
	}
	return execConfig{Command: builtinCommand, Args: args, APIVersion: execAPIV1beta1}, nil
}

func awsClusterName(profileName string, cluster clientcmdv1.Cluster) (string, error) {
	var extension struct {
		ClusterName string `json:"clusterName"`
	}
	if raw := execExtension(cluster); len(raw) > 0 {
		if err := json.Unmarshal(raw, &extension); err != nil {
			return "", fmt.Errorf("the %s extension must be an object whose clusterName is a string", execExtensionName)
		}
	}
	name := cmp.Or(extension.ClusterName, profileName)
	if !eksClusterName.MatchString(name) {
		return "", fmt.Errorf("%q is not an EKS cluster name; set clusterName in the %s extension to the real one",
			name, execExtensionName)
	}
	return name, nil
}

// execExtension takes the last of several, as a kubeconfig reader does.
func execExtension(cluster clientcmdv1.Cluster) json.RawMessage {
	for _, extension := range slices.Backward(cluster.Extensions) {
		if extension.Name == execExtensionName {
			return extension.Extension.Raw
		}
	}
	return nil
}
