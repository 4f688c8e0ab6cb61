sources += files(
  'batch.c',
  'branch.c',
  'capture.c',
  'exec.c',
  'graph.c',
  'node_add.c',
  'node_params.c',
  'nodes.c',
  'replay.c',
  'update.c',
)
