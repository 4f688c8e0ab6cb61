project('saxpy', 'c', default_options: 'c_std=c11')
gpuc = dependency('gpuc', version: '>= 2.0', default_options: 'simulator=enabled')

fatbin = custom_target(input: 'kernel.cu', output: 'kernel.fatbin', depfile: 'kernel.d',
  command: [find_program('nvcc'), '-fatbin', '-no-compress', '-lineinfo', '-arch=compute_75', '-MD', '-MF', '@DEPFILE@',
    '@INPUT@', '-o', '@OUTPUT@'])
image = custom_target(input: fatbin, output: 'kernel_image.h', capture: true,
  command: [find_program('bin2c'), '--const', '--static', '--name', 'kernel_image', '@INPUT@'])

saxpy = static_library('saxpy', 'saxpy.c', image, dependencies: gpuc)
executable('main', 'main.c', link_with: saxpy, dependencies: gpuc)
test('saxpy', find_program('gpuc-sim'), args: executable('test-saxpy', 'test.c', link_with: saxpy, dependencies: gpuc))
