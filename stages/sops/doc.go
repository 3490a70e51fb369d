// Package sops decrypts an app's sops files in memory, before Helm or Kustomize
// reads them.
//
//	func main() {
//		plugin := helmkustomize.Definition()
//		plugin.Name = "platform"
//		cmp.Main(sops.Wrap(plugin), sops.CheckPolicy())
//	}
//
// Keys come from sops's usual variables on the sidecar, never from an Application.
// The file that CMPKIT_SECRETS_POLICY_FILE names gives each project its own
// instead; without it, any app can open any file.
//
// Argo CD keeps what is rendered, unencrypted, in Redis. See docs/secrets.md.
package sops
