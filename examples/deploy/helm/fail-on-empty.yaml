# Values for the argo-cd chart that make a plugin.yaml's command that prints no
# objects an error, so that Argo CD prunes nothing. Use them with cmp-server.yaml.
configs:
  params:
    cmpserver.fail.on.empty: "true"
