{
  selector(name):: { 'app.kubernetes.io/name': name },
}
