"""What kube-apiserver and kube-scheduler do with a pod."""
