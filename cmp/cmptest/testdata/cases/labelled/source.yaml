app: {path: apps/web}
env: {TIER: prod}
