# The descriptions in the OpenAPI document, by the Go type that declares each field.
# They are here, and not in struct tags, so that package model need not know of the API.

DatasetSpec:
  name: Up to 100 letters, digits, dots, dashes and underscores.
  sources: Files, directories and globs, as URLs or as absolute paths on the daemon's machine.
  cover: How long an outage of the network the jobs should survive on stock.
Listing:
  lists: URLs or absolute paths of lists of files, or what POST /lists has answered.
  base: The URL that relative paths in a list start from.
  headers: 'HTTP headers, each "Name: value", for the servers of the sources and the base. Their values are never shown.'
  columns: Maps a meaning, such as url or md5, to the name of a list's column.
  checksums: The URL or absolute path of a list of digests for the files of the sources.
  include: Keeps only the files whose paths match one of these globs.
  exclude: Leaves out the files and directories whose paths match one of these globs.
  sidecar: The suffixes of files that come along with others, as x.bam.bai does with x.bam.
  unpack: Takes the members of zip and tar archives as the files. A member's path is ARCHIVE/MEMBER.
  dirs: Makes one input of each directory that a glob matches or a row names.
  follow: Keeps watching the sources for new files, so jobs wait for more until they are cancelled.
  settle: How long a followed file must stay unchanged before it is used.
Limits:
  lower: The stock below which fetching starts. In a request, leave it out to have it tuned.
  upper: The stock at which fetching stops. In a request, leave it out to have it tuned.
LimitsUpdate:
  lower: The lower limit to pin, or 0 to have it tuned. Leave it out to keep it as it is.
  upper: The upper limit to pin, or 0 to have it tuned. Leave it out to keep it as it is.

Output:
  path: The file's path in the job's folder.
  escaped_path: The path as it goes in a URL. Unlike path, it is exact for a name that is not UTF-8.
  size: The file's size.
  modified: When the file was last written.
  version: Changes whenever the file does. In quotes, it is the ETag of a download.
OutputPage:
  items: The files, folder by folder in the order of their names.
  next: If there are more files, the value to give as after.
ArchiveRequest:
  files: Up to 10,000 files, in the order in which the archive is to have them. Any that cannot be read is left out.
ArchiveFile:
  escaped_path: The escaped_path that the list of outputs gives.
  version: If it is given, the file is left out unless it still has this version.
SentList:
  list: What to call the list in a dataset's lists or checksums.
RefreshRequest:
  lists: Lists that take the place of the dataset's own.

Usage:
  account: The account's name, or _site for the work of admins.
  suspended: Its tokens are refused, and its jobs are held.
  tasks_done: How many of its tasks have ever succeeded.
  tasks_failed: How many times a task of its has ended in failure, after any retries.
  consumed: The input of all its attempts that have ended.
  busy_seconds: The slot time of all its attempts that have ended.
  fetched: All that has been fetched for its own datasets.
  jobs: Its jobs that have not ended.
  running: Its tasks that run or are leased now.
  held: The space that counts against its quota now.
  datasets: How many datasets it has.
  files: How many files those have.
  list_bytes: About what its listings, and the lists that it has sent, take of the journal.
  limits: What it may use. A limit that is absent does not apply.
AccountLimits:
  quota: The most space that its tasks may hold.
  share: Its weight among the accounts. Without it, that is the weight of its heaviest job.
  slots: The most of the site's slots that it may use.
  max_rate: The most bytes a second for its own datasets and jobs.
  max_lease: The longest that a worker may hold a task, with all renewals.
  max_jobs: The most jobs that have not ended.
  max_datasets: The most datasets.
  max_files: The most files in all its datasets.
  max_list_bytes: The most that list_bytes may be.
CredentialRequest:
  origin: The only server that it goes to, such as https://data.example.org or s3://bucket.
  user: The name to log in with, or S3's access key.
  password: The password, or S3's secret key.
  token: A bearer token.
  certificate: A client certificate or a grid proxy, in PEM form.
  key: The certificate's key, if that is apart, or an SSH private key.
  ca: Authorities to trust for the server, in PEM form.
  known_hosts: The SSH server's keys, as in a known_hosts file.
  endpoint: The URL of an S3 bucket's service.
  region: An S3 bucket's region.
  requester_pays: Consent to being charged for an S3 bucket's requests and data.
Credential:
  origin: The only server that it goes to.
  has: The keys that were given. Their values are never shown.
  stored: When it was last stored.
WebhookSecret:
  secret: The key that signs the account's webhooks, as whsec_ and then base64. It is never shown again.

JobSpec:
  name: Up to 100 letters, digits, dots, dashes and underscores.
  datasets: The names of the datasets to read. Several are joined on the key that group matches.
  with: Maps a placeholder to a file or directory that every task needs.
  own_command: Set by the daemon if an author wrote the command. Leave it out of a request.
  command: A program and its arguments, with placeholders. It runs with no shell. For admins only.
  shell: A shell script, with placeholders. For admins only.
  lease: Runs nothing, so that workers can ask for the tasks.
  pipeline: A GATES application that reads the files. For admins only.
  parameters: Placeholders that have one value for the whole job.
  workdir: The absolute path of the directory that commands run in. For admins only.
  stdout: A template for the file that takes a task's standard output, if the task succeeds.
  stderr: A template for the file that takes a task's standard error.
  output: What each task writes, as TEMPLATE for {output} or NAME=TEMPLATE for {NAME}.
  joblog: A file that gets a line for each task, in the columns of GNU parallel's log.
  keep_order: Passes on what tasks print in the order of the tasks.
  stream: Give the command named pipes that are fed while the files arrive, so that the files need not fit in the budget.
  hash_inputs: Record the SHA-256 of each input for which no digest is listed.
  depends: Files that count as the job's code, besides the programs and scripts that it names.
  keep_done: Takes done tasks as they are, though their code has changed or their outputs are gone.
  slots: The most tasks that run at once. By default the site decides.
  weight: The job's share of slots and space, against that of other jobs. The default is 1.
  scratch: The space reserved for what each running task writes.
  retries: How many more times a task that fails is run.
  timeout: How long one attempt at a task may take.
  keep_going: Carries on however many tasks fail.
  paused: Holds the job until it is resumed.
  webhook: An HTTP or HTTPS URL that is sent a signed POST when the job ends. Replies show only its server.
JobRequest:
  template: The name of one of the site's templates, which gives the job its work.
Grouping:
  group: A regular expression. Files whose paths give the same capture make one task.
  group_by: A list's column. Rows that have the same value in it make one task.
  group_size: How many inputs make a group whole.
  window: N or N:STEP. Each task has N neighbours, and begins STEP after the one before.
  batch: The most inputs that a task is given.
  shard: I/N, with I from 1. Takes one of N shares, by a hash of each task's names.
  epochs: How many times to go over the files.
  first_epoch: The number of the first of those epochs.
  shuffle: The seed of each epoch's order. Without it, the listed order is kept.
  world: How many equal shares each epoch is dealt into.
  rank: Which of those shares to take, from 0.
  drop_last: Evens the shares by dropping the end of each epoch, and not by repeating its start.
  skip: Leaves out that many tasks from the start of a rank's share.
  first: Keeps only that many tasks.
Upload:
  upload_to: The URL of the directory that takes what tasks write under {out}. For admins only.
  overwrite: Allows replacing files that were at the destination already.
Cluster:
  "on": Where tasks run, which is local, htcondor or slurm.
  cpus: The CPUs that each task needs.
  mem: The memory that each task needs.
  time: The time limit to ask of the batch system for each batch job.
  queue: The Slurm partition or the HTCondor accounting group.
  submit_args: More options of sbatch, or lines of an HTCondor submit file.
  transfer: Makes HTCondor copy files to and from nodes that do not see the site's directory.
  pilots: How many workers to submit, in place of one batch job for each task.
  fetch_on: Who fetches the files, which is site or workers. A command's workers do so by default if they have a node_dir.
  node_dir: A directory on each worker's own disk. Variables in it are expanded on the node.
  node_budget: The most of that disk that each worker may use. The default is half of what is free.
Pipeline:
  app: The path or URL of the application's XML description.
  settings: Values that take the place of those in the description.

Health:
  verdict: How the site is doing. Any alarm makes it "needs attention".
  alarms: What a person should look at, with errors first.
Alarm:
  kind: What the alarm is about.
  severity: An error has stopped some work, and a warning has not.
  subject: The origin of the server, or the name of the dataset, job or sensor.
  owner: The account that the subject belongs to.
  since: When the cause began.
  holds_up: The jobs that are slowed or stopped just now.
  what: What is wrong, for people.
  cause: Why, as far as that is known.
  effect: What it does to the work.
  remedy: What to do about it.
Outage:
  origin: The server's scheme, host and port.
  owner: The account as which the server is asked.
  kind: What is wrong with the server.
  since: When the trouble began.

SiteStatus:
  disk_full_since: Since when the site's disk has been full, or work has waited for a disk that is.
  failing_sensors: The sensors that give no readings.
  time: When the snapshot was taken.
  budget: The most disk that staged files and scratch may take.
  used: What is reserved against the budget now.
  peak: The most that has been used since the daemon started.
  disk_full: The disk has less space than the budget, and work waits for it.
  draining: The daemon is stopping, and starts no more tasks.
  slots: How many commands may run at once.
  busy_slots: How many commands run now.
  datasets: The datasets that the caller may see.
  jobs: The jobs that the caller may see.
  hosts: The servers in use that the caller may see.
  nodes: The workers that stage files on disks of their own.
Site:
  health: The verdict on the site, and its alarms.
  bottleneck: One sentence on what limits the site.
DatasetStatus:
  error_since: When the listing failed.
  outages: The servers in trouble that it is being listed from, or that its jobs fetch from.
  id: A number that is never given to another dataset.
  name: The dataset's name.
  owner: The account that registered it. The site's own datasets have none.
  listing: More files may still be found.
  error: Why it could not be listed.
  files: How many files have been listed.
  stock: What it holds, whether in flight, waiting or in use.
  waiting: The stock that is staged for tasks that have not started.
  in_use: The stock that running tasks hold.
  filling: The stock has fallen below the lower limit, and has not yet reached the upper.
  pinned: The limits that a user has set. The others are tuned.
  limits_reason: Why the limits are what they are.
  cover: How long an outage of the network the jobs should survive on stock.
  cover_given: The user chose the cover. Otherwise the tuner may hold more or less.
  demand: The stock that its jobs consume each second when no slot waits for data. It is 0 until a task has ended.
  byte_demand: The demand in the bytes that cross the network, without the rounding to disk blocks.
  slots: How many tasks on it can run at once.
  task_size: The mean stock of a task.
  lead: The mean time from a file's first request to its last byte.
  hosts: The origins that it fetches from.
  streams: The connections that are busy with its files now.
  fetched: What has been fetched for it so far.
Dataset:
  spec: What was asked for, without its secrets.
JobStatus:
  held_since: Since when the job has been held for the reason that it gives, until someone acts.
  node_trouble_since: Since when some of its nodes have been in trouble. Only the status of the whole site has this.
  outages: The servers in trouble that the job needs.
  disk_full: Says that the job waits for free space.
  failing_since: When the first of its failed tasks failed, if that is known.
  id: A number that is never given to another job.
  name: The job's name.
  owner: The account that submitted it. Admins' jobs have none.
  datasets: The names of the datasets that it reads.
  state: A job is done only if every task has succeeded.
  tasks: How many tasks it has, and how many have ended.
  planning: The total of tasks may still rise.
  reason: What the job is waiting for, or why it failed.
  slots: The most tasks that it can run at once.
  weight: Its share of slots and space, against that of other jobs.
  running: The tasks that run now.
  ready: The tasks that are staged, and wait for a slot.
  fetching: The tasks that have been given space, and wait for their files.
  parked: The tasks near the front that are set aside because their host is slow or in trouble.
  recall: Its recall window, if it has met files on tape.
  consumed: The input of the attempts that have ended.
  busy_seconds: The slot time of the attempts that have ended.
  queued_seconds: The part of busy_seconds that was spent in a batch system's queue.
  starved_seconds: The slot time that has stood idle for want of data.
  kept: How many files its tasks have left beside their inputs.
  started: When it was started.
  finished: When it ended, if it has.
RecallStatus:
  window: How many files may be recalling or online at once.
  recalling: The files that have been asked for, and are still on tape.
  recalling_bytes: Their size, as far as it is known.
  online: The files that have come from tape, and wait on the server's disk to be fetched.
  online_bytes: Their size, as far as it is known.
  recalled: How many files have come from tape so far.
  recall_time: The mean time that recent recalls took, or zero until one has ended.
Job:
  template: The site's template that gave the job its work, if one did.
  webhook_error: Why the webhook of its end has not been delivered, if an attempt has failed.
  spec: What was asked for, without its secrets.
  time_left: How much longer it will run, once that can be estimated.
TaskCounts:
  total: All the tasks that have been planned.
  done: The tasks that have succeeded.
  failed: The tasks that have failed, and have no retries left.
TimeLeft:
  expected: The best estimate.
  low: The start of the 10-90% interval.
  high: The end of the 10-90% interval.
HostStatus:
  trouble_kind: What is wrong with the server.
  trouble_since: When the trouble began.
  origin: The server's scheme, host and port.
  owner: The account that the connections are made for.
  streams: The connections that are open.
  busy: The connections that are transferring now.
  allowed: How many connections the server accepts, once it has refused one.
  trouble: Why the server is being waited for.
  received: What has been received from it so far.
  busy_seconds: The time so far during which any connection had work.
  stream_rate: The bytes a second that one busy connection has recently carried.

File:
  urls: Where the file is, without secrets. Any after the first are mirrors.
  path: Its path relative to the source, which is {path}.
  size: Its size, or -1 if that is not known.
  digest: Its digest, as ALGORITHM:HEX, if one is known.
  modified: The time that the server listed for it.
Role:
  sidecar: The file comes along with an input, and is not an input itself.
  dir: The directory that is the input, if the file is part of one.
  column: The list's column that named the file.
NewFiles:
  files: Up to 10,000 files, to be added to the end of the dataset.
NewFile:
  url: The file's URL, or its absolute path on the daemon's machine.
  mirrors: Other places that have the same file.
  path: The file's {path}. By default it is the last part of the URL.
  size: Its exact size. Any other is then an error.
  digest: Its digest, as in md5:HEX.

TaskID:
  number: The task's {#}. It counts from 1, and stays the same when the job is resumed.
Task:
  epoch: The pass over the data, from 0.
  key: What the files of its group have in common, which is {key}.
  files: Its files, in the order of {1}, {2} and so on.
  columns: The cells of its row in a list, by the name of their column.
  tries: How many attempts it took when it last ended.
PreviewRequest:
  dataset: A dataset that has not been registered. The job reads it before any that it names.
Preview:
  files: How many files the job's datasets have.
  columns: The names of their lists' columns.
  tasks: The tasks that the job would have. Those that planning rejects count as failed.
  would_fail: How many tasks are sure to fail.
  size: The size of the files to fetch, as far as it is known.
  unknown_sizes: How many files are left out of size.
  on_tape: How many of the files must first be recalled from tape, or restored from an archive.
  budget: The space that the job could use.
  largest_needs: The space that its largest task needs.
  too_large: How many tasks can never fit in the budget.
  rejected: Why the first of the rejected tasks were.
  unreachable: Why files could not be fetched. One file on each of the first few servers is tried.
  commands: What the first tasks would run.

TaskPage:
  total: How many tasks there are on all the pages.
LiveAttempt:
  started: When the attempt began to run or, while it is queued, to wait.
  host: The machine that runs it, if that is known.
  waiting: Why it is queued and not running yet, if it is.
FailureGroup:
  cause: The tasks' cause and the last line of their logs, with names and most numbers left out.
  tasks: How many tasks failed in this way.
  first: The lowest of their numbers.
  retryable: False if they were all rejected while they were planned, so that no retry would run them.
FailureFilter:
  cause: The cause of the group to retry.
  task: The number of the task to retry.
TaskRecord:
  attempt: The attempt that is under way, while the task runs. Its state is then pending.
  state: A task that is being fetched or run is still pending.
  cause: Why it failed.
  finished: When it ended, if it has.
Execution:
  started: When the command last started.
  duration_seconds: How long it ran.
  host: The machine that ran it.
  exit_code: Its exit code, or -1 if a signal ended it.
  signal: The number of the signal that ended it.
  peak_memory: The most resident memory of any one of its processes. Linux counts in what Sluice had when it started the task, so for a small task this is only an upper bound.
  inputs: The task's files as they were staged, if that adds to what was listed.
  outputs: The declared outputs, and the files that were written beside them.
StagedInput:
  size: The size of the staged copy.
  digest: Its digest, as ALGORITHM:HEX, if one was checked.
OutputFile:
  path: The path, relative to the job's directory if it lies inside that. For an upload it begins with {out}/.
  size: The size that the task left it with.
  modified: The time that the task left it with.
  fingerprint: A checksum of its first and last bytes, which tells a touched file from a rewritten one.
Log:
  command: What ran, quoted for a person to read.
  output: The last 16 KiB of the last attempt's output.

NodeStatus:
  id: What tells apart the nodes of one machine.
  name: The name of its machine.
  job: The job that it works on.
  owner: The account that owns that job.
  slots: How many tasks it can run at once.
  running: The tasks that it runs now.
  waiting: The tasks that it has leased and not started.
  done: The tasks that it has finished so far.
  budget: The most of its own disk that it may use.
  stock: What is reserved against its budget now.
  streams: The connections that it has open.
  rate: The bytes that it fetched in the last second.
  fetched: The bytes that it has fetched so far.
  trouble: What holds it up, or why it has left.
  left: Whether it has left, and is shown only because of its trouble.
LeaseRequest:
  wait: How long to wait for a task. The default is 30s, and the most is 5m.
  ttl: How long the lease lasts without being renewed, from 100ms to 24h. The default is 1m.
  scratch: Asks for a directory of the task's own. A job that declares scratch always gets one.
  download: Asks where to download the files from, for a worker that does not see the site's directory.
Download:
  file: The number to ask for, at /jobs/{name}/files/{file}.
  path: The file's path, relative to its source.
  with: The placeholder that the file belongs to, if every task needs it.
LeaseReply:
  answer: Whether a task was leased, it is worth asking again, or the job has ended.
  lease: The lease, if a task was leased.
  state: The job's state, if no task was leased.
  reason: What the job is waiting for, or why it failed.
Lease:
  id: What to name when renewing the lease or reporting on it.
  task: The task to do.
  downloads: The task's files in order, and then the shared ones, if the request asked for them.
  paths: The absolute path of each of the task's files. They are good only while the lease lasts.
  with: The absolute path for each name in the job's with.
  scratch: The absolute path of the task's own directory.
  slot: The task's {%}, from 1.
  escaped: Some name is not UTF-8, so paths, with, scratch, the task's key and its files' paths are percent-encoded.
  ttl_seconds: How long the lease lasts from now, and from each renewal.
Report:
  result: A failure costs one of the task's retries. A task that is returned goes back to the queue at no cost.
  cause: Why it failed, in one line. It is cut at 1,000 bytes.
  command: What ran, quoted for a person to read.
  log: The task's output. The last 16 KiB are kept.
  execution: Where and for how long it ran. Only a pilot's inputs and outputs are kept.
  full_disk: Says that it failed for want of space for its outputs. Only a pilot's is heeded.
FullDisk:
  dir: A folder on the disk that is full.
  written: The size of the unfinished outputs, which have been removed.

PipelineStatus:
  app: The application's name.
  waiting: What holds the pipeline up, such as a node that has no machine.
  stages: Each copy of each stage, upstream ones first.
  streams: The connections between the stages.
  times: When the entries of every history were taken, which is once a second for the last five minutes.
  checkpoint: When the stages last saved their state.
  notes: What sampling produced the result, once the pipeline has ended.
  result: The path of the file that holds the result, once that is whole.
StageStatus:
  omitted: How many lines of the result come after those in current.
  name: The stage's name, followed by a number if it has several copies.
  code: The built-in stage or the program that it runs.
  node: The node that it runs on.
  depth: The number of stages on the longest path that leads to it.
  in: The records that it has read so far.
  out: The records that it has written so far.
  busy: The share of the last second that it spent working.
  queue: The records that wait for it, on its links too.
  queue_history: The queue at each of the pipeline's times.
  parameters: Its adjustment parameters.
  current: Its result so far.
  note: How far to trust that result.
ParameterStatus:
  name: The parameter's name.
  min: Its least value.
  max: Its greatest value.
  adaptive: False if it is pinned, or if nothing forces it to move.
  value: Its value now.
  history: Its value at each of the pipeline's times.
  mean: The mean of its values, each weighed by the data that was handled under it.
StreamStatus:
  from: The stage that writes.
  to: The stage that reads.
  remote: The two are on different nodes.
  rate: The bytes that it carried in the last second.
  limit: The most bytes a second that it may carry.

SeriesID:
  scope: What kind of thing is measured.
  subject: The host's origin, or the name of the dataset or job.
  owner: The account that owns the subject.
  metric: What is measured.
Series:
  title: The metric's name for people.
  unit: What its values count.
History:
  step: The time that each point covers.
  points: The measurements. A step in which nothing was measured has no point.
  past: What was forecast for each point from those before it.
  future: The forecast for the steps to come.
  hurst: The Hurst exponent, unless the series is too short or too flat to have one.
Point:
  time: When the step begins.
  mean: The mean over the step.
  low: The least value in the step. For a forecast, the start of the 10-90% interval.
  high: The greatest value in the step. For a forecast, the end of the 10-90% interval.
LimitChange:
  time: When the limits changed.
  dataset: The dataset's ID.
  reason: Why they changed.
TunerStatus:
  method: How limits are chosen, which is ga or formula.
  search: The last run of the genetic algorithm.
  note: Why no search is running, when none is needed.
  failing: The sensors that give no readings just now.
Search:
  time: When the search ran.
  took: How long it took.
  datasets: How many datasets it chose limits for.
  closed_form: The share of slot time expected to be idle under the closed form's limits.
  generations: The costs in each round, on the same trials.
  gain: The share of the cost of the limits in force that the winner saved, on trials that it had not seen.
  adopted: The winner replaced those limits.
Generation:
  best: The lowest share of slot time expected to be idle.
  mean: The mean of that share over the population.
SensorFailure:
  sensor: The sensor's name.
  cause: Why it gives no readings.
  since: When it began to fail.

Grant:
  role: What the token may do.
  account: Whose token it is. An author's tokens share their account's datasets, jobs and quota.
  job: The job that a worker's token is for.
TokenRequest:
  lifetime: How long the token lasts. By default it lasts until it is revoked.
  new_account: Confirms an author's account whose name looks like a mistyping of another's.
Token:
  id: What to name when revoking it.
  created: When it was made.
  expires: When it ends, if it does.
  secret: What to send as the bearer token. Only the reply that creates it has this.
AllowedKeys:
  dataset: The keys that a dataset may have. It is absent if any may be set.
  job: For each kind of work that may be asked for (template, lease, command or pipeline), the keys that its job may have. An empty list allows any.
Caller:
  keys: What the token's requests for datasets and jobs may hold, if its role lets it make any.
  quota: The most that an author's datasets may hold.
  templates: The commands that the site lets authors run.
  fixed: The site is a `sluice run`, which takes no new datasets or jobs.
Template:
  name: What to give as a job's template.
  description: What it does.
  parameters: The values that an author fills in.
Parameter:
  name: Its key in a job's parameters.
  pattern: A regular expression that the whole value must match.
  default: The value if none is given. Without a default, one is required.
Session:
  proof: What to send in the Sluice-Proof header of each request that changes something.

Page:
  items: The items of this page.
  next: What to give as after for the next page. The last page has none.
Event:
  id: A number that rises, across restarts too.
  time: When it happened.
  kind: What changed. A gap says that events were missed.
  dataset: The dataset's name.
  job: The job's name.
  task: The task's number.
  state: The new state.
  reason: Why it failed, if it did.
Problem:
  status: The HTTP status.
  title: The name of that status.
  detail: The cause and the remedy.
  field: The key or parameter at fault, such as group_size or files[2].
