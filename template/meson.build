project('saxpy', 'c', default_options: 'c_std=c11')
gpuc = dependency('gpuc', version: '>= 2.0', default_options: 'simulator=enabled')

# Definitions and include folders go here, so that the host's code and the kernel both get them.
shared_args = ['-I' + meson.current_source_dir()]
ndebug = get_option('b_ndebug')
if ndebug == 'true' or (ndebug == 'if-release' and get_option('buildtype') in ['release', 'plain'])
  shared_args += '-DNDEBUG'
endif
add_project_arguments(shared_args, language: 'c')

image = custom_target(input: 'kernel.cu', output: 'kernel_image.h', depfile: 'kernel_image.d',
  env: {'NVCC': find_program('nvcc').full_path()},
  command: [find_program('gpuc-embed'), '@INPUT@', '@OUTPUT@', '-arch=compute_75', '--', shared_args, get_option('c_args')])

saxpy = static_library('saxpy', 'saxpy.c', image, dependencies: gpuc)
executable('main', 'main.c', link_with: saxpy, dependencies: gpuc)
test('saxpy', find_program('gpuc-sim'), args: executable('test-saxpy', 'test.c', link_with: saxpy, dependencies: gpuc))
