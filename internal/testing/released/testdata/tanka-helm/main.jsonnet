std.native('helmTemplate')('a', './chart', { calledFrom: std.thisFile })
