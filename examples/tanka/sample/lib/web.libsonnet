// Found in vendor/, which the plugin installs from jsonnetfile.json.
local labels = import 'labels/main.libsonnet';

{
  new(name, replicas, greeting):: {
    local selector = labels.selector(name),

    page: {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: name },
      data: {
        'index.html': |||
          <!doctype html>
          <h1>%s</h1>
        ||| % greeting,
      },
    },

    deployment: {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: name },
      spec: {
        replicas: replicas,
        selector: { matchLabels: selector },
        template: {
          metadata: { labels: selector },
          spec: {
            containers: [{
              name: 'nginx',
              image: 'nginx:1.27',
              ports: [{ name: 'http', containerPort: 80 }],
              volumeMounts: [{ name: 'page', mountPath: '/usr/share/nginx/html' }],
            }],
            volumes: [{ name: 'page', configMap: { name: name } }],
          },
        },
      },
    },

    service: {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: name },
      spec: { selector: selector, ports: [{ port: 80, targetPort: 'http' }] },
    },
  },
}
