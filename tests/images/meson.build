# Tests of what loads, links and launches.
images_args = ['-DTEST_DIR="@0@/"'.format(meson.current_build_dir()), '-DARCHITECTURE=' + architecture,
  '-DSTATED_PTX="@0@"'.format(stated_ptx)]
stand_ins = []
foreach major : ['12', '13']
  stand_ins += shared_module('nvrtc_' + major, 'nvrtc_stand_in.c', c_args: '-DMAJOR=' + major)
endforeach
images_needs = test_needs + stand_ins

test('formats', executable('images-formats', 'formats.c',
  objects: libgpuc.extract_objects(base_sources, parser_sources), c_args: image_args + images_args,
  include_directories: [test_include, public_include], dependencies: [cmocka, system_deps]), suite: 'images', depends: images_needs)

no_driver = environment({'GPUC_SIM_STUB': '1'})
no_driver.prepend('LD_LIBRARY_PATH', sim_dir)
foreach name, env : {'no_driver': no_driver, 'objects': environment(), 'shapes': environment(), 'toolkits': on_sim}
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
