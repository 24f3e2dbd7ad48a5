"""Our model of kube-scheduler's own filters and scoring."""
