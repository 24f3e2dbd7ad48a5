"""A closed-loop simulation of placement and eviction: the product's own policy code beside its peers."""
