"""Whether real services on real kubelets are relieved, and who moves. Needs root and two idle CPUs."""
