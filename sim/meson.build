sim_versions = custom_target(output: 'versions.inc', command: ['sed', '-n', '-f', '@INPUT@'], capture: true,
  input: ['driver/versions.sed', cuda_args[1] / 'cudaTypedefs.h', cuda_args[1] / 'cudaGLTypedefs.h',
    cuda_args[1] / 'cudaEGLTypedefs.h'])

# Kernels fault on purpose, which is for the simulator to catch and not for a sanitizer.
sim_kernels = static_library('sim_kernels', 'driver/kernels.cpp', 'driver/threads.cpp',
  include_directories: include_directories('driver/cuda', '../ptx'),
  cpp_args: ['-fno-strict-aliasing', '-Wno-unknown-pragmas'],
  override_options: ['b_sanitize=none'],
  pic: true,
)

sim = shared_library('cuda', sim_versions,
  'driver/allocate.c', 'driver/array.c', 'driver/branch.c', 'driver/capture.c', 'driver/context.c',
  'driver/control.c', 'driver/copy.c', 'driver/device.c', 'driver/egl_stream.c', 'driver/entry.c', 'driver/event.c',
  'driver/exec.c', 'driver/external.c', 'driver/file.c', 'driver/function.c', 'driver/graph.c',
  'driver/graph_memory.c', 'driver/graph_query.c',
  'driver/graphics.c', 'driver/green.c', 'driver/host_call.c', 'driver/image.c',
  'driver/launch.c', 'driver/link.c', 'driver/managed.c', 'driver/module.c', 'driver/object.c', 'driver/pointer.c',
  'driver/pool.c', 'driver/queue.c', 'driver/region.c', 'driver/semaphore.c', 'driver/stream.c', 'driver/texture.c',
  'driver/vmm.c', 'driver/words.c',
  c_args: cuda_args + ['-DSIM_ARCHITECTURE=' + architecture],
  include_directories: private_include,
  link_whole: sim_kernels,
  dependencies: system_deps,
  gnu_symbol_visibility: 'hidden',
  soversion: 1,
)
sim_nccl = shared_library('nccl', 'nccl/nccl.c', '../tests/support/raw.c',
  include_directories: ['..', '../tests', private_include, public_include],
  c_args: cuda_args,
  dependencies: [system_deps, cc.find_library('rt')],
  soversion: 2,
)
sim_dir = meson.current_build_dir()

# Tests depend on this and not on the library itself, whose folder Meson would put on their library path.
sim_built = custom_target(output: 'built', command: ['touch', '@OUTPUT@'], depends: [sim, sim_nccl])
