sources += files(
  'borrow.c',
  'dlpack.c',
  'egl_stream.c',
  'external.c',
  'frame.c',
  'graphics.c',
  'opaque_fd.c',
  'semaphore.c',
)
