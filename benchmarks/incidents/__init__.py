"""The share of random overloads that is relieved, on a real control plane over modelled nodes."""
