"""Our model of kube-scheduler's own filters, for the search for a destination and for `explain`."""
