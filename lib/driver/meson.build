sources += files(
  'loader.c',
  'result.c',
)
