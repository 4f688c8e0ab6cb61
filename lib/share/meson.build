sources += files(
  'channel.c',
  'channel_setup.c',
  'descriptor.c',
  'export.c',
  'import.c',
  'message.c',
  'socket.c',
  'watchdog.c',
  'wire.c',
)
