package clusterprofile

import (
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/yamldoc"
)

// Provider says how Argo CD gets credentials for the clusters that advertise
// an access provider of this name. The command runs in Argo CD's pods.
type Provider struct {
	// Name matches a name in a profile's status.accessProviders or
	// status.credentialProviders. It cannot replace a built-in provider.
	Name string
	// APIVersion is the version of ExecCredential that the command speaks, such
	// as client.authentication.k8s.io/v1.
	APIVersion string
	// Command is the program to run.
	Command string
	// Args are its arguments. Within each, {{ .ClusterProfileName }} and
	// {{ .ClusterProfileServer }}, spelt exactly so, are replaced by the profile's
	// name and the server that it advertises.
	Args []string
	// Env is added to its environment.
	Env map[string]string
	// InstallHint is shown when the program is missing.
	InstallHint string
	// ProvideClusterInfo hands the cluster's details, with its exec extension,
	// to the program in KUBERNETES_EXEC_INFO. It needs Argo CD 3.5.
	ProvideClusterInfo bool
}

// ParseProviders reads a providers file, in JSON or YAML. An error names the
// line at fault. Empty text is an error, since that is how a file looks while
// it is being rewritten.
func ParseProviders(data []byte) ([]Provider, error) {
	root, err := yamldoc.Parse(data)
	if err != nil {
		return nil, err
	}
	fields, err := root.Fields("providers")
	if err != nil {
		return nil, err
	}
	list := fields["providers"]
	if list.Absent() {
		return nil, list.Errorf(`is missing; for none, write {"providers": []}`)
	}
	entries, err := list.Items()
	if err != nil {
		return nil, err
	}
	var providers []Provider
	for _, entry := range entries {
		provider, err := parseProvider(entry)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(providers, func(p Provider) bool { return p.Name == provider.Name }) {
			return nil, entry.Errorf("repeats the name %q", provider.Name)
		}
		providers = append(providers, provider)
	}
	return providers, nil
}

func parseProvider(entry yamldoc.Value) (Provider, error) {
	// Other readers of this file format can take arguments and variables from
	// the profile. Ignoring a request for that would fail later, and obscurely.
	policies := []string{"profileSourcedCLIArgsPolicy", "profileSourcedEnvVarsPolicy"}
	fields, err := entry.Fields(append([]string{"name", "execConfig"}, policies...)...)
	if err != nil {
		return Provider{}, err
	}
	for _, policy := range policies {
		if _, err := oneOf(fields[policy], "", "Ignore"); err != nil {
			return Provider{}, fields[policy].Errorf("must be Ignore: a profile never has a say in the command")
		}
	}
	name, err := identifier(fields["name"])
	if err != nil {
		return Provider{}, err
	}
	if isBuiltin(name) {
		return Provider{}, fields["name"].Errorf("%q belongs to a built-in provider; choose another", name)
	}
	return parseExecConfig(name, fields["execConfig"])
}

func parseExecConfig(name string, exec yamldoc.Value) (Provider, error) {
	if exec.Absent() {
		return Provider{}, exec.Errorf("is missing")
	}
	fields, err := exec.Fields("apiVersion", "command", "args", "env", "provideClusterInfo", "installHint", "interactiveMode")
	if err != nil {
		return Provider{}, err
	}
	provider := Provider{Name: name}
	if provider.APIVersion, err = oneOf(fields["apiVersion"], execAPIV1, execAPIV1beta1); err != nil {
		return Provider{}, err
	}
	if provider.Command, err = identifier(fields["command"]); err != nil {
		return Provider{}, err
	}
	if provider.Args, err = parseArgs(fields["args"]); err != nil {
		return Provider{}, err
	}
	if provider.Env, err = parseEnv(fields["env"]); err != nil {
		return Provider{}, err
	}
	if provider.ProvideClusterInfo, err = fields["provideClusterInfo"].Bool(); err != nil {
		return Provider{}, err
	}
	if provider.InstallHint, err = fields["installHint"].Text(); err != nil {
		return Provider{}, err
	}
	if _, err := oneOf(fields["interactiveMode"], "", "Never", "IfAvailable"); err != nil {
		return Provider{}, fields["interactiveMode"].Errorf("must be Never or IfAvailable: Argo CD has no terminal")
	}
	return provider, nil
}

func parseArgs(list yamldoc.Value) ([]string, error) {
	items, err := list.Items()
	if err != nil {
		return nil, err
	}
	var args []string
	for _, item := range items {
		if item.Absent() {
			return nil, item.Errorf("is null; put the argument in quotes")
		}
		arg, err := item.Text()
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	return args, nil
}

func parseEnv(list yamldoc.Value) (map[string]string, error) {
	items, err := list.Items()
	if err != nil {
		return nil, list.Errorf("must be a list of objects with the keys name, value")
	}
	if len(items) == 0 {
		return nil, nil
	}
	env := map[string]string{}
	for _, item := range items {
		fields, err := item.Fields("name", "value")
		if err != nil {
			return nil, err
		}
		name, err := identifier(fields["name"])
		if err != nil {
			return nil, err
		}
		if strings.Contains(name, "=") {
			return nil, fields["name"].Errorf(`cannot contain "="; put what follows it under value`)
		}
		if _, repeated := env[name]; repeated {
			return nil, item.Errorf("repeats the name %q", name)
		}
		if env[name], err = fields["value"].Text(); err != nil {
			return nil, err
		}
	}
	return env, nil
}

// identifier reads required text that is matched exactly, where a stray space
// would be hard to find.
func identifier(value yamldoc.Value) (string, error) {
	text, err := value.Text()
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", value.Errorf("is missing")
	case text != strings.TrimSpace(text):
		return "", value.Errorf("%q starts or ends with white space", text)
	}
	return text, nil
}

func oneOf(value yamldoc.Value, allowed ...string) (string, error) {
	text, err := value.Text()
	if err == nil && !slices.Contains(allowed, text) {
		return "", value.Errorf("must be %s, not %q", strings.Join(allowed, " or "), text)
	}
	return text, err
}
