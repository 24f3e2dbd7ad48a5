# Katalyst's own numbers and its choice of victim. It reacts in four minutes, not forty seconds.
load:
  samplePeriod: 30s
  ringSize: 10
  lowerBoundRatio: 1.0
  upperBoundRatio: 1.8
  hardAfter: 0s             # Katalyst tolerates any overload below the hard bound
  thresholdMetPercentage: 0.8
  skipPools: [reclaim, dedicated, fallback, reserve]
  advised:
    enableReclaim: false    # true, with reservedForAllocate: 0, gives advised bounds
    reservedForAllocate: 4
    reservedForReclaim: 4
eviction:
  coolDown: 300s
  topN: 1
  gracePeriodSeconds: -1
  victimOrder: highest-load
  minLoadShare: 0
  requireDestination: false # as Katalyst does; the protections and budgets still hold
