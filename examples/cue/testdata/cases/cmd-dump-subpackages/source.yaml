params:
  - {name: package, string: './...'}
