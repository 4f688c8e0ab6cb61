sim_versions = custom_target(output: 'versions.inc', command: ['sed', '-n', '-f', '@INPUT@'], capture: true,
  input: ['versions.sed', cuda_args[1] / 'cudaTypedefs.h', cuda_args[1] / 'cudaGLTypedefs.h',
    cuda_args[1] / 'cudaEGLTypedefs.h'])

# Kernels fault on purpose, which is for the simulator to catch and not for a sanitizer.
sim_kernels = static_library('sim_kernels', 'kernels.cpp', 'threads.cpp',
  include_directories: include_directories('cuda', '../../ptx'),
  cpp_args: ['-fno-strict-aliasing', '-Wno-unknown-pragmas'],
  override_options: ['b_sanitize=none'],
  pic: true,
)

sim = shared_library('cuda', sim_versions,
  'allocate.c', 'array.c', 'branch.c', 'capture.c', 'context.c', 'control.c', 'copy.c', 'device.c', 'egl_stream.c',
  'entry.c', 'event.c', 'exec.c', 'external.c', 'file.c', 'function.c', 'graph.c', 'graph_memory.c', 'graphics.c',
  'green.c', 'host_call.c', 'image.c', 'launch.c', 'link.c', 'managed.c', 'module.c', 'object.c', 'pointer.c',
  'pool.c', 'queue.c', 'region.c', 'semaphore.c', 'stream.c', 'texture.c', 'vmm.c', 'words.c',
  c_args: cuda_args + ['-DSIM_ARCHITECTURE=' + architecture],
  include_directories: private_include,
  link_whole: sim_kernels,
  dependencies: system_deps,
  gnu_symbol_visibility: 'hidden',
  soversion: 1,
)
sim_nccl = shared_library('nccl', 'nccl/nccl.c', '../support/raw.c',
  include_directories: ['..', private_include, public_include],
  c_args: cuda_args,
  dependencies: [system_deps, cc.find_library('rt')],
  soversion: 2,
)
sim_dir = meson.current_build_dir()

# Tests depend on this and not on the library itself, whose folder Meson would put on their library path.
sim_built = custom_target(output: 'built', command: ['touch', '@OUTPUT@'], depends: [sim, sim_nccl])
