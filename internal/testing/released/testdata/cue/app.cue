package app

import "example.test/lib"

object: lib.object
