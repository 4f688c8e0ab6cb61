sources += files(
  'array.c',
  'array_copy.c',
  'format.c',
  'shape.c',
  'texture.c',
)
