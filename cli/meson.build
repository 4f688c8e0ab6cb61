gpuc_info = executable('gpuc-info', 'info.c', '../lib/base/text.c', include_directories: private_include,
  dependencies: gpuc_dep, install: true, install_rpath: get_option('prefix') / get_option('libdir'))
