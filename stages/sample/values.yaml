image: nginx
replicas: 1
greeting: Hello
