"""`incidents`: what the record of the last 30 days adds up to."""
