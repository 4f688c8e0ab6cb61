sources += files(
  'collective.c',
  'comm.c',
  'nccl.c',
)
