subdir('base')
sources = base_sources
foreach layer : ['driver', 'core', 'memory', 'texture', 'compute', 'graph', 'batch', 'share', 'interop', 'comm', 'trace', 'schedule']
  subdir(layer)
endforeach

signatures = custom_target(input: ['trace/signatures.awk', cuda_args[1] / 'cudaTypedefs.h', 'driver/graphics_types.h'],
  output: 'signatures.h', command: ['awk', '-f', '@INPUT@'], capture: true)

private_include = include_directories('.')
third_party_include = include_directories('../third_party', is_system: true)
system_deps = [dependency('threads'), dependency('dl')]
version_script = custom_target(input: ['symbols.awk', public_headers], output: 'gpuc.map',
  command: ['awk', '-f', '@INPUT@'], capture: true)

# The hot calls span several files, and inlining across them is worth tens of nanoseconds.
inlining = []
if cc.get_id() == 'gcc' and get_option('default_library') == 'shared' and get_option('optimization') in ['2', '3']
  inlining = ['-flto=auto']
endif

# nodelete: the driver's threads and fork() keep pointers into the library.
how = {
  'include_directories': [public_include, third_party_include],
  'c_args': cuda_args + inlining + ['-fno-strict-aliasing', '-fno-plt'],
  'dependencies': [system_deps, lz4, zstd],
  'gnu_symbol_visibility': 'hidden',
  'link_args': inlining + ['-Wl,--version-script=' + version_script.full_path(), '-Wl,--no-undefined-version',
    '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  'link_depends': version_script,
  'soversion': 2,
  'install': true,
}
# Only a static library needs gpuc.pc to name liblz4 and libzstd, which makes every user install their headers.
if get_option('default_library') == 'shared'
  libgpuc = shared_library('gpuc', sources, signatures, kwargs: how)
else
  libgpuc = library('gpuc', sources, signatures, kwargs: how)
endif

gpuc_dep = declare_dependency(link_with: libgpuc, include_directories: public_include)

import('pkgconfig').generate(libgpuc, description: 'The CUDA driver API, safe to call from C')
