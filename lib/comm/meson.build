sources += files(
  'collective.c',
  'comm.c',
  'lane.c',
  'nccl.c',
)
