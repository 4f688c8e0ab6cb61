sources += files(
  'annotate.c',
  'calls.c',
  'log.c',
  'names.c',
  'summary.c',
  'timeline.c',
  'timer.c',
  'trace.c',
)
