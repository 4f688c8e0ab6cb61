doxyfile = configure_file(input: 'Doxyfile.in', output: 'Doxyfile', configuration: {'VERSION': meson.project_version(),
  'ROOT': meson.project_source_root(), 'OUTPUT_FOLDER': meson.current_build_dir()})
reference = custom_target('reference', output: ['html', 'man3'], depend_files: [public_headers, 'comments.awk'],
  command: [find_program('generate'), doxygen, doxyfile, '@OUTDIR@'],
  install: true, install_dir: [get_option('datadir') / 'doc/gpuc', get_option('mandir')])
