awkward = executable('awkward', 'awkward.c', include_directories: '../../examples', dependencies: gpuc_dep)
test('timeline', find_program('timeline.py'), args: [example_programs['overlap'].full_path(), awkward.full_path()],
  suite: 'api', depends: [test_needs, example_programs['overlap'], awkward], timeout: 60, is_parallel: not has_gpu)

# The simulator's CUPTI is built from NVIDIA's headers.
has_cupti = cc.check_header('cupti.h', args: cuda_args)
cupti = not has_cupti ? [] : shared_library('cupti', 'cupti.c', soversion: 13, c_args: cuda_args,
  include_directories: test_include, dependencies: system_deps)
with_cupti = {'cupti': 'profile.c', 'switching': ['switching.c', '../support/load.c']}
foreach name, source : {'trace': 'events.c'} + (has_cupti ? with_cupti : {})
  # Not `depends: cupti`, which would put its folder on the library path, on a GPU too.
  program = executable('api-' + name, source, dependencies: harness_dep, link_depends: cupti,
    c_args: '-DCUPTI_STAND_IN="@0@/libcupti.so.13"'.format(meson.current_build_dir()))
  test(name, program, suite: 'api', depends: test_needs, timeout: 120, is_parallel: not has_gpu)
endforeach
