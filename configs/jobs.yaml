# A job file: sluice submit --file jobs.yaml
# The keys are those of POST /datasets and POST /jobs, which docs/api.md describes.

datasets:
  - name: h1
    sources: ["https://data.example.org/H1/*.hdf5"]
  - name: l1
    sources: ["https://data.example.org/L1/*.hdf5"]
    # Without these, Sluice tunes the limits.
    lower: 1GB
    upper: 4GB

jobs:
  # Each task gets the file of each detector that has the same start time.
  - name: coincidences
    datasets: [h1, l1]
    group: '-(\d+)-4096\.hdf5$'
    command: [cksum, "{1}", "{2}"]
    stdout: "pairs/{key}.txt"
    slots: 4

  # This shares h1's files, and runs one of the site's templates.
  - name: sums
    datasets: [h1]
    template: checksum

  # Workers, such as Python's sluice.Client, take this one's tasks.
  - name: train
    datasets: [l1]
    lease: true
    epochs: 3
    shuffle: 7
