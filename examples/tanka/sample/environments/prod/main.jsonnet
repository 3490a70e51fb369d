local web = import 'web.libsonnet';

// Two inline environments: the name parameter picks one.
function(replicas=3) [
  {
    apiVersion: 'tanka.dev/v1alpha1',
    kind: 'Environment',
    metadata: { name: 'prod-' + region },
    spec: { namespace: 'tanka-sample', injectLabels: true },
    data: web.new('web', replicas, greeting='Hello from ' + region),
  }
  for region in ['eu', 'us']
]
