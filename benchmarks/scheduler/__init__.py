"""What `serve` costs the real kube-scheduler, and whether a burst herds."""
