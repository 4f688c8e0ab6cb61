foreach name : ['device_query', 'vector_add', 'vmm_alias', 'ipc_share', 'zero_copy', 'managed', 'pitched', 'grow',
  'sleep_wake', 'overlap', 'ipc_pipeline', 'graph_capture', 'graph_build', 'batch', 'concurrent_kernels',
  'dependent_launch', 'cluster', 'cooperative', 'partition']
  program = executable(name, name + '.c', c_args: image_args, dependencies: gpuc_dep)
  is_pair = name == 'ipc_pipeline'
  test(name, is_pair ? find_program('run-pipeline') : program, args: is_pair ? [program] : [],
    suite: 'examples', depends: test_needs, timeout: 60, is_parallel: not has_gpu)
endforeach
