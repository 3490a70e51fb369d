package webapp

// #WebApp is a Deployment with a Service in front of it.
#WebApp: {
	#name:      string & =~"^[a-z]([-a-z0-9]*[a-z0-9])?$"
	#namespace: string
	#image:     string
	#replicas:  int & >=1 & <=10
	#port:      int | *80

	let Labels = {app: #name}
	let Metadata = {name: #name, namespace: #namespace, labels: Labels}

	deployment: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata:   Metadata
		spec: {
			replicas: #replicas
			selector: matchLabels: Labels
			template: {
				metadata: labels: Labels
				spec: containers: [{
					name:  #name
					image: #image
					ports: [{containerPort: #port}]
				}]
			}
		}
	}
	service: {
		apiVersion: "v1"
		kind:       "Service"
		metadata:   Metadata
		spec: {
			selector: Labels
			ports: [{port: 80, targetPort: #port}]
		}
	}
}
