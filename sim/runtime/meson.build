runtime_context = files('context.c')
runtime_sources = runtime_context + files('array.c', 'device.c', 'error.c', 'event.c', 'function.c', 'graph.c',
  'memory.c', 'node.c', 'properties.c', 'registry.c', 'texture.c', 'translate.c')
runtime_stream_sources = files('copy.c', 'launch.c', 'stream.c')
write_stubs = find_program('stubs.py')
