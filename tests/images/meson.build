# Tests of what loads, links and launches.
images_args = ['-DTEST_DIR="@0@/"'.format(meson.current_build_dir()), '-DARCHITECTURE=' + architecture,
  '-DSTATED_PTX="@0@"'.format(stated_ptx)]
stand_ins = []
foreach major : ['12', '13']
  stand_ins += shared_module('nvrtc_' + major, 'nvrtc_stand_in.c', c_args: '-DMAJOR=' + major)
endforeach

with_ptx = '-arch=sm_' + architecture
packed_whole = ['-fatbin', '-Xfatbin=-compress-all']
own_images = {}
foreach name, flags : {
  'names.ptx': formats['ptx'],
  'names.cubin': formats['cubin'],
  'names.rdc.fatbin': ['-fatbin', '-rdc=true', with_ptx],
  'params.ptx': formats['ptx'],
  'params.cubin': formats['cubin'],
  'params.zstd.fatbin': packed_whole + [with_ptx, '-compress-mode=size'],
  'params.lz4.fatbin': packed_whole + [with_ptx, '-compress-mode=speed'],
  'params.old.fatbin': packed_whole + ['-arch=compute_75'],
  'params.rdc.fatbin': packed_whole + [with_ptx, '-rdc=true'],
  'params.o': ['-dc', with_ptx],
  'params.lto.o': ['-dc', object_flags['lto.o']],
}
  own_images += {name: custom_target(input: name.split('.')[0] + '.cu', output: name, build_by_default: true,
    command: [nvcc, flags, '-Werror=all-warnings', '@INPUT@', '-o', '@OUTPUT@'])}
endforeach
images_needs = test_needs + stand_ins + custom_target(input: own_images['params.o'], output: 'params.a',
  command: [ar, 'rcs', '@OUTPUT@', '@INPUT@'], build_by_default: true)
foreach name, image : own_images
  images_needs += image
endforeach

test('formats', executable('images-formats', 'formats.c',
  objects: libgpuc.extract_objects(base_sources, parser_sources), c_args: image_args + images_args,
  include_directories: [test_include, public_include], dependencies: [cmocka, system_deps, lz4, zstd]),
  suite: 'images', depends: images_needs)

no_driver = environment({'GPUC_SIM_STUB': '1'})
no_driver.prepend('LD_LIBRARY_PATH', sim_dir)
foreach name, env : {'names': environment(), 'no_driver': no_driver, 'objects': environment(), 'params': environment(),
  'shapes': environment(), 'toolkits': on_sim}
  test(name, executable('images-' + name, name + '.c', c_args: images_args, dependencies: harness_dep), suite: 'images',
    depends: images_needs, timeout: 120, is_parallel: not has_gpu, env: env)
endforeach

compare = executable('images-compare', 'compare.c', dependencies: raw_dep)
if device_runtime != ''
  test('differential', find_program('differential.py'), args: [compare, nvcc.full_path(), device_runtime, architecture],
    suite: 'images', timeout: 600, is_parallel: not has_gpu)
endif
if get_option('default_library') == 'shared' and get_option('b_sanitize') == 'none'
  test('consumers', find_program('consumers.py'), args: libgpuc.full_path(), suite: 'images', depends: libgpuc,
    timeout: 120, is_parallel: not has_gpu)
endif
