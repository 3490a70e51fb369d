local tk = import 'tk';
local web = import 'web.libsonnet';

web.new('web', replicas=1, greeting='Hello from ' + tk.env.spec.namespace)
