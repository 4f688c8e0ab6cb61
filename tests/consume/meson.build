if not meson.is_subproject()
  test('info', find_program('info.py'), args: gpuc_info.full_path(), depends: [test_needs, gpuc_info], suite: 'abi')
  if get_option('b_sanitize') == 'none'
    test('consumers', find_program('run'), args: [meson.project_source_root(), toolkit_root], depends: test_needs,
      suite: 'abi', timeout: 300, priority: 1, is_parallel: not has_gpu)
  endif
endif
