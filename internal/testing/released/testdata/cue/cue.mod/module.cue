module: "example.test/app@v0"
language: version: "v0.16.0"
deps: "example.test/lib@v0": v: "v0.1.0"
