"""A guided run on a throwaway control plane."""
