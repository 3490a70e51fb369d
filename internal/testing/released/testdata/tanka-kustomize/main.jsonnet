std.native('kustomizeBuild')('./base', { calledFrom: std.thisFile })
