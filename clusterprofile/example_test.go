package clusterprofile_test

import (
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/cmpkit/cmpkit/clusterprofile"
)

func ExampleBuildSecret() {
	profile := &v1alpha1.ClusterProfile{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "prod"},
		Status: v1alpha1.ClusterProfileStatus{AccessProviders: []v1alpha1.AccessProvider{{
			Name:    "argo-cd-builtin-gcp",
			Cluster: clientcmdv1.Cluster{Server: "https://prod.example.com"},
		}}},
	}
	secret, err := clusterprofile.BuildSecret(profile, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%s\n%s\n", secret.Name, secret.Data["server"], secret.Data["config"])
	// Output:
	// cluster-prod
	// https://prod.example.com
	// {"tlsClientConfig":{"insecure":false},"execProviderConfig":{"command":"argocd-k8s-auth","args":["gcp"],"apiVersion":"client.authentication.k8s.io/v1beta1"}}
}

func ExampleParseProviders() {
	_, err := clusterprofile.ParseProviders([]byte(`providers:
  - name: oidc
    execConfig:
      apiVersion: client.authentication.k8s.io/v1
      command: kubelogin
      args: get-token
`))
	fmt.Println(err)
	// Output: line 6: providers[0].execConfig.args must be a list
}

func ExampleReconciler() {
	ctrl.SetLogger(klog.Background())
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache: clusterprofile.CacheOptions("argocd"),
	})
	if err != nil {
		log.Fatal(err)
	}
	reconciler := &clusterprofile.Reconciler{ProviderFile: "providers.yaml"}
	if err := reconciler.SetupWithManager(mgr); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
