sources += files(
  'collective.c',
  'comm.c',
  'tally.c',
  'nccl.c',
)
