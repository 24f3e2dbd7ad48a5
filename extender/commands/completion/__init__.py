"""Shell completion, for our own command and for `kubectl pressure`."""
