# These need no driver.
parser_sources = files(
  'archive.c',
  'cubin.c',
  'elf_file.c',
  'fatbin.c',
  'image.c',
  'name_map.c',
  'ptx.c',
  'source.c',
  'target.c',
)

sources += parser_sources
sources += files(
  'arg.c',
  'compile.c',
  'copier.c',
  'copy_kernel.c',
  'jit.c',
  'kernel.c',
  'launch.c',
  'launch_options.c',
  'launch_record.c',
  'launch_shape.c',
  'link.c',
  'mark.c',
  'module.c',
  'nvjitlink.c',
  'nvrtc.c',
  'source_name.c',
  'tensor_map.c',
  'tuning.c',
)
