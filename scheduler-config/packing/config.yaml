# Add this to the config.yaml of your step.
scoring:
  reverse: false
