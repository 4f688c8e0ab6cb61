data_order_source = files('data_order.c') # these need no driver
cache_source = files('cache.c')
sources += data_order_source + cache_source + files(
  'api.c',
  'call.c',
  'captured.c',
  'flush.c',
  'foreign.c',
  'graphs.c',
  'keys.c',
  'miss.c',
  'queue.c',
  'record.c',
  'replay.c',
  'scratch.c',
  'spans.c',
)
