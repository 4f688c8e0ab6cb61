sources += files(
  'batch_queue.c',
  'capture.c',
  'context.c',
  'device.c',
  'event.c',
  'graph_refs.c',
  'host_call.c',
  'partition.c',
  'scope.c',
  'stream.c',
  'wait_idle.c',
)
