# Access providers other than the built-in ones, most preferred first.
providers: []
