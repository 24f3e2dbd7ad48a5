# Any subset of the keys in docs/configuration.md.
{}
