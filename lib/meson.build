base_sources = files(
  'base/crew.c',
  'base/deadline.c',
  'base/desc.c',
  'base/error.c',
  'base/guard.c',
  'base/handle.c',
  'base/label.c',
  'base/object.c',
  'base/status.c',
  'base/text.c',
)

sources = base_sources + files(
  'driver/loader.c',
  'driver/result.c',
  'core/backlog.c',
  'core/capture.c',
  'core/context.c',
  'core/device.c',
  'core/drain.c',
  'core/event.c',
  'core/host_call.c',
  'core/keep.c',
  'core/partition.c',
  'core/scope.c',
  'core/stream.c',
  'memory/allocate.c',
  'memory/box.c',
  'memory/buffer.c',
  'memory/copy.c',
  'memory/elastic.c',
  'memory/l2.c',
  'memory/managed.c',
  'memory/mapping.c',
  'memory/peer.c',
  'memory/physical.c',
  'memory/pointer.c',
  'memory/pool.c',
  'memory/range.c',
  'memory/staging.c',
  'memory/transfer.c',
  'memory/transient.c',
  'memory/value.c',
  'memory/vmm_buffer.c',
  'texture/array.c',
  'texture/array_copy.c',
  'texture/shape.c',
  'texture/texture.c',
  'compute/arg.c',
  'compute/image.c',
  'compute/jit.c',
  'compute/kernel.c',
  'compute/launch.c',
  'compute/launch_entry.c',
  'compute/launch_options.c',
  'compute/link.c',
  'compute/module.c',
  'compute/ptx.c',
  'compute/source.c',
  'compute/tensor_map.c',
  'compute/tuning.c',
  'graph/addition.c',
  'graph/batch.c',
  'graph/branch.c',
  'graph/capture.c',
  'graph/exec.c',
  'graph/graph.c',
  'graph/nodes.c',
  'graph/replay.c',
  'graph/update.c',
  'graph/work.c',
  'share/channel.c',
  'share/channel_setup.c',
  'share/descriptor.c',
  'share/export.c',
  'share/import.c',
  'share/message.c',
  'share/socket.c',
  'share/watchdog.c',
  'share/wire.c',
  'interop/egl_stream.c',
  'interop/external.c',
  'interop/frame.c',
  'interop/graphics.c',
  'interop/lending.c',
  'interop/opaque_fd.c',
  'interop/semaphore.c',
  'trace/annotate.c',
  'trace/calls.c',
  'trace/log.c',
  'trace/names.c',
  'trace/summary.c',
  'trace/timeline.c',
  'trace/timer.c',
  'trace/trace.c',
)

signatures = custom_target(input: ['trace/signatures.awk', cuda_args[1] / 'cudaTypedefs.h', 'driver/graphics_types.h'],
  output: 'signatures.h', command: ['awk', '-f', '@INPUT@'], capture: true)

private_include = include_directories('.')
system_deps = [dependency('threads'), dependency('dl')]
version_script = meson.current_source_dir() / 'gpuc.map'

# The hot calls span several files, and inlining across them is worth tens of nanoseconds.
inlining = []
if cc.get_id() == 'gcc' and get_option('default_library') == 'shared' and get_option('optimization') in ['2', '3']
  inlining = ['-flto=auto']
endif

# nodelete: the driver's threads and fork() keep pointers into the library.
libgpuc = library('gpuc', sources, signatures,
  include_directories: public_include,
  c_args: cuda_args + inlining + ['-fno-strict-aliasing', '-fno-plt'],
  dependencies: system_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: inlining + ['-Wl,--version-script=' + version_script, '-Wl,--no-undefined-version', '-Wl,-z,nodelete',
    '-Wl,-Bsymbolic-functions'],
  link_depends: 'gpuc.map',
  soversion: 1,
  install: true,
)

gpuc_dep = declare_dependency(link_with: libgpuc, include_directories: public_include)
meson.override_dependency('gpuc', gpuc_dep)

import('pkgconfig').generate(libgpuc, description: 'The CUDA driver API, safe to call from C')
