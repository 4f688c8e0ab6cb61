examples = {}
foreach name : ['device_query', 'vector_add', 'vmm_alias', 'ipc_share', 'zero_copy', 'managed', 'pitched', 'grow',
  'sleep_wake', 'overlap', 'ipc_pipeline', 'graph_capture', 'graph_build', 'batch', 'concurrent_kernels',
  'dependent_launch', 'cluster', 'cooperative', 'partition', 'add_ladder', 'reduce', 'sgemm', 'texture_rotate',
  'texture_bindless']
  examples += {name: []}
endforeach
if vulkan.found()
  examples += {'vulkan_interop': vulkan}
endif
if egl.found() and opengl.found()
  examples += {'gl_interop': [egl, opengl]}
endif

example_programs = {}
foreach name, needs : examples
  program = executable(name, name + '.c', c_args: image_args, dependencies: [gpuc_dep, needs])
  example_programs += {name: program}
  is_pair = name == 'ipc_pipeline'
  test(name, is_pair ? find_program('run-pipeline') : program, args: is_pair ? [program.full_path()] : [],
    suite: 'examples', depends: [test_needs, program], timeout: 60, is_parallel: not has_gpu,
    workdir: meson.current_build_dir())
endforeach
