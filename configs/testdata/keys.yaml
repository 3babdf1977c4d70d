# What each key of a site's configuration means. A test makes docs/keys.md from this and the types that hold the keys.
# A key with `restart` is not applied by SIGHUP. A template's keys that are not here mean what they do in a job.

site:
  dir:
    meaning: "Where staged files and the journal live."
    default: "`.sluice`"
    restart: true
  budget:
    meaning: "The most that staged files and scratch may take. Required on a network filesystem."
    default: "half the free space"
  slots:
    meaning: "Commands that run at once. Leases and batch jobs take none."
    default: "the CPUs"
  max_rate:
    meaning: "A cap on all transfers together, such as `200MB/s`, which accounts [share](accounts.md#shares)."
    default: "none"
  max_streams:
    meaning: "Connections to one server."
    default: "64"
    restart: true
  stall:
    meaning: "How long a server may send nothing before it is tried again."
    default: "`30s`"
    restart: true
  give_up:
    meaning: "How long a server that has worked may fail before its files do."
    default: "none"
    restart: true
  tuner:
    meaning: "`ga` or `formula`; see [tuning.md](tuning.md)."
    default: "`ga`"
    restart: true
  listen:
    meaning: "Any address but loopback needs `tls`. Port 0 is any free one, and last time's if it can be."
    default: "`127.0.0.1:7450`"
    restart: true
  tls.cert_file:
    meaning: "The daemon's certificate, in PEM form. Turning TLS on or off takes a restart."
  tls.key_file:
    meaning: "Its key."
  drain:
    meaning: "How long running tasks have to end after SIGTERM."
    default: "`1m`"
  retention.jobs:
    meaning: "How long a job is kept once it has ended, with its tasks and done marks. Datasets stay until they are removed. For a day after the clock jumps, nothing is removed for its age."
    default: "`30d`"
  retention.logs:
    meaning: "How long a task's output is kept."
    default: "`7d`"
  retention.events:
    meaning: "How long [events](api.md#events) are kept."
    default: "`1d`"
  log.level:
    meaning: "`debug`, `info`, `warn` or `error`."
    default: "`info`"
  log.json:
    meaning: "JSON lines in place of `key=value`."
    default: "`false`"
    restart: true
  cgroups:
    meaning: "Where authors' tasks are [limited](confinement.md#memory-and-processes)."
    default: "its own, if delegated"
    restart: true
  environment:
    meaning: "Variables for jobs. Of the daemon's own they get only `PATH`, `HOME`, `USER`, `LOGNAME`, `LANG`, `LC_ALL`, `TZ` and `TMPDIR`."
    restart: true
  authors:
    meaning: "What every account [may use](#an-account)."
  accounts:
    meaning: "The same for one account, by its name. Its lists add to those of `authors`, and its other values replace them."
  credentials:
    meaning: "[Logins](#a-credential) for private servers."
  templates:
    meaning: "The [commands](#a-template) that authors may run, by their names."
  outputs:
    meaning: "Where templates and authors' commands write, in `ACCOUNT/JOB`. An admin's template writes in `_site/JOB`."

account:
  quota:
    meaning: "The most space that its tasks may hold: their files, whoever owns the dataset, and their scratch."
    default: "half the budget"
  share:
    meaning: "Its [weight among the accounts](accounts.md#shares), for slots, space and bandwidth."
    default: "the `weight` of its heaviest job"
  slots:
    meaning: "The most of the site's slots that it may use."
    default: "all"
  max_rate:
    meaning: "A cap on the transfers of its own datasets and jobs."
    default: "none"
  max_lease:
    meaning: "The longest that a worker may hold a task, with all renewals."
    default: "`24h`"
  max_jobs:
    meaning: "The most jobs that have not ended."
    default: "1,000"
  max_datasets:
    meaning: "The most datasets."
    default: "10,000"
  max_files:
    meaning: "The most files in all its datasets."
    default: "10,000,000"
  max_list_bytes:
    meaning: "The most of the journal that its listings, and the lists that it has sent, may take. A file takes 200 to 300 bytes, or more if its URL is long."
    default: "`4GB`"
  max_weight:
    meaning: "The highest `weight` of its jobs."
    default: "1"
  hosts:
    meaning: "The only servers that it may reach, such as `\"*.example.org\"`. For S3, name the endpoint."
    default: "any"
  networks:
    meaning: "Addresses that it may reach although they are not public, such as `10.20.0.0/16`."
    default: "none"
  paths:
    meaning: "Local folders that it may read. Links that lead out of them are refused. List only folders that authors cannot write to."
    default: "none"
  datasets:
    meaning: "Datasets of other owners that its jobs may read. `\"survey-*\"` matches only those that admins have registered, and `\"imaging/raw-*\"` only those of the account `imaging`."
    default: "none"
  commands:
    meaning: "Its authors may give `command` or `shell`, with `with`, `stdout`, `stderr`, `output` and `joblog`. These jobs run on the daemon's machine."
    default: "`false`"
  command_network:
    meaning: "Those commands may connect to any address. `hosts` and `networks` do not bind them."
    default: "`false`"
  readable:
    meaning: "More files and folders that its tasks may read and run."
    default: "none"
  writable:
    meaning: "More that they may write. Accounts that have the same one can read each other's files in it."
    default: "none"
  max_memory:
    meaning: "The most [memory](confinement.md#memory-and-processes) for all of its tasks together."
    default: "80% of the memory"
  max_processes:
    meaning: "The most processes and threads for all of its tasks together."
    default: "8192"
  max_output:
    meaning: "The disk that its [outputs](results.md#the-cap-on-outputs) may take."
    default: "half of the space"
  wrapper:
    meaning: "A [command line](confinement.md#wrappers) that goes before each task's, in place of Sluice's own confinement."
    default: "none"
  submit_wrapper:
    meaning: "One that goes before the [batch system's commands](confinement.md#batch-systems)."
    default: "none"

credential:
  origin:
    meaning: "The only server that it goes to, such as `https://data.example.org` or `s3://bucket`."
  user:
    meaning: "A user, or an S3 access key."
  password:
    meaning: "Its password, or the S3 secret key."
  password_file:
    meaning: "A file that holds the password. It is read at the start and at each SIGHUP."
  token_file:
    meaning: "A file that holds a bearer token."
  cert_file:
    meaning: "A client certificate or a grid proxy."
  key_file:
    meaning: "That certificate's key, or an SSH private key."
  ca:
    meaning: "A file or folder of authorities to trust beside the system's."
  known_hosts:
    meaning: "A file of the keys of SSH servers."
  endpoint:
    meaning: "The URL of an S3 server."
  region:
    meaning: "The bucket's region. It is learnt from the server if it is left out."
  requester_pays:
    meaning: "Consent to being charged by an S3 bucket that charges its readers."
  restore:
    meaning: "Consent to [restoring archived objects](tape.md#s3-glacier), at this tier."
  accounts:
    meaning: "The accounts that may use it beside admins, such as `[imaging, \"lab-*\"]`."
  uploads:
    meaning: "Lets those accounts write with it too."

template:
  description:
    meaning: "What authors are told that it does."
  parameters.NAME.pattern:
    meaning: "A regular expression for the whole value. The default allows one word that does not start with `-` or `.` and has no `/`."
  parameters.NAME.default:
    meaning: "The value if none is given. Without it, a value is required."
  accounts:
    meaning: "The only accounts that see it and may run it, such as `[imaging, \"lab-*\"]`. The default is all."
  command:
    meaning: "The [command](commands.md). Put a placeholder in quotes: `[cksum, \"{}\"]`."
  shell:
    meaning: "A script, in place of a command."
  with:
    meaning: "Files that every task needs. They are fetched under the author's rules."
  scratch:
    meaning: "The least scratch that a job may reserve."
  timeout:
    meaning: "The longest timeout that a job may have."
