awkward = executable('awkward', 'awkward.c', include_directories: '../../examples', dependencies: gpuc_dep)
test('timeline', find_program('timeline.py'), args: [example_programs['overlap'].full_path(), awkward.full_path()],
  suite: 'api', depends: [test_needs, example_programs['overlap'], awkward], timeout: 60, is_parallel: not has_gpu)
