{kind: ConfigMap, data: {colour: teal}}
