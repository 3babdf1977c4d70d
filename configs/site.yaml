# A site's configuration: sluice serve --config site.yaml
# Every key may be left out. docs/configuration.md has them all, with their defaults.

# Staged files and the journal live here.
dir: /var/lib/sluice
# Staged files never take more than this.
budget: 500GB
# Commands that run at once, across all jobs.
slots: 16
# A cap on all transfers together.
max_rate: 1GB/s

# Any address but loopback needs TLS.
listen: 127.0.0.1:7450
# tls:
#   cert_file: /etc/sluice/cert.pem
#   key_file: /etc/sluice/key.pem

# After SIGTERM, running tasks have this long to end.
drain: 1m

retention:
  jobs: 30d
  logs: 7d
  events: 1d

log:
  level: info
  json: true

# Jobs get these, and of the daemon's own variables only PATH, HOME and the like.
environment:
  OMP_NUM_THREADS: 1

# What every author may use.
authors:
  quota: 50GB
  # Without this list, any public server.
  hosts: ["*.example.org"]
  # The site's datasets that their jobs may read, and some of one account's.
  datasets: ["survey-*", "imaging/calibrated-*"]

# What some may use besides.
accounts:
  imaging:
    quota: 200GB
    # Twice another account's share of slots, space and bandwidth.
    share: 2
    max_weight: 4
    networks: [10.20.0.0/16]
    paths: [/archive/imaging]
    # Its authors may run their own commands, confined as docs/confinement.md describes.
    commands: true
    readable: [/srv/imaging-tools]
    max_memory: 64GB

# Each goes only to its own server, and only for admins and the accounts listed.
# Only the daemon's user may be able to read the file.
# credentials:
#   - origin: ftps://private.example.org
#     user: observatory
#     password_file: /etc/sluice/observatory.password
#     accounts: [imaging]

# Without `commands`, authors run only these. Each job's working directory is OUTPUTS/ACCOUNT/JOB.
outputs: /var/lib/sluice-outputs
templates:
  checksum:
    description: The SHA-256 of each file
    command: [sha256sum, "{}"]
    stdout: "{path}.sha256"
  head:
    description: The first lines of each gzipped file
    shell: gzip -dc {} | head -n {lines}
    stdout: "{path}.txt"
    timeout: 10m
    parameters:
      lines:
        pattern: "[0-9]{1,6}"
        default: 10
