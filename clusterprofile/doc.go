// Package clusterprofile registers clusters with Argo CD. For each
// multicluster.x-k8s.io ClusterProfile, v1alpha1 or v1alpha2, it keeps one Argo CD
// cluster Secret in the same namespace.
//
// The argocd-clusterprofile-controller command runs it alone. To run it in a
// program of your own:
//
//	func main() {
//		ctrl.SetLogger(klog.Background())
//		mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
//			Cache: clusterprofile.CacheOptions("argocd"),
//		})
//		if err != nil {
//			log.Fatal(err)
//		}
//		reconciler := &clusterprofile.Reconciler{ProviderFile: "providers.yaml"}
//		if err := reconciler.SetupWithManager(mgr); err != nil {
//			log.Fatal(err)
//		}
//		if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
//			log.Fatal(err)
//		}
//	}
//
// [BuildSecret] is the mapping alone, and needs no cluster.
package clusterprofile
