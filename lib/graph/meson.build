data_order_source = files('data_order.c') # it needs no driver
sources += data_order_source + files(
  'batch.c',
  'batch_miss.c',
  'branch.c',
  'capture.c',
  'exec.c',
  'exec_update.c',
  'foreign.c',
  'foreign_cache.c',
  'graph.c',
  'node_add.c',
  'node_order.c',
  'node_params.c',
  'node_update.c',
  'nodes.c',
  'replay.c',
)
