sources += files(
  'branch.c',
  'capture.c',
  'exec.c',
  'exec_run.c',
  'exec_update.c',
  'graph.c',
  'node_add.c',
  'node_list.c',
  'node_order.c',
  'node_params.c',
  'node_update.c',
  'nodes.c',
)
