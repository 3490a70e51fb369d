package guestbook

import "example.com/guestbook/webapp"

_namespace: string | *"default" @tag(appNamespace)
_replicas:  int | *1            @tag(replicas,type=int)

guestbook: webapp.#WebApp & {
	#name:      "guestbook"
	#namespace: _namespace
	#image:     "nginx:1.27"
	#replicas:  _replicas
}
