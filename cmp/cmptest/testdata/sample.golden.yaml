data:
  colour: teal
kind: ConfigMap
