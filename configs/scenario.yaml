# A what-if: sluice simulate configs/scenario.yaml
budget: 50GB
slots: 16

hosts:
  - name: archive
    bandwidth: 200MB/s
    stream: 6MB/s
    latency: 180ms
    outages:
      - {at: 10m, for: 45s, every: 30m}

datasets:
  - name: survey
    files: 10000
    size: 200MB
    spread: 0.3

jobs:
  - name: reduce
    rate: 8MB/s
