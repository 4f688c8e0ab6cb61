policy_source = files('policy.c') # it needs no driver
sources += policy_source + files(
  'dispatch.c',
  'job.c',
  'scheduler.c',
  'task.c',
)
