sources += files(
  'array.c',
  'array_copy.c',
  'shape.c',
  'texture.c',
)
