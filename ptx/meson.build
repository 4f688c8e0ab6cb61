# Every kernel source becomes NAME.ptx for any device, NAME.cubin for the card in this machine (or else an H100), and
# NAME.fatbin with both.
architecture = '90'
device_query = find_program(toolkit_root / 'bin' / '__nvcc_device_query', required: false)
has_gpu = fs.exists('/dev/nvidiactl') or fs.exists('/dev/dxg')
if has_gpu and device_query.found()
  answer = run_command(device_query, check: false)
  if answer.returncode() == 0 and answer.stdout().strip() != ''
    architecture = answer.stdout().strip().split(',')[0]
  endif
endif

native_code = '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture)
formats = {
  'ptx': ['-ptx', '-arch=compute_75'],
  'cubin': ['-cubin', native_code],
  'fatbin': ['-fatbin', '-no-compress', native_code, '-gencode=arch=compute_75,code=compute_75'],
}

image_named = {}
images = []
foreach name : ['add_ladder', 'chain', 'disc', 'hopper', 'iterate', 'link_main', 'link_part', 'pattern', 'picture',
  'probe', 'reduce', 'rotate', 'sample', 'sgemm', 'sgemm_tuned', 'steer', 'texel', 'vector_add', 'where']
  relocatable = name.startswith('link_') ? ['-rdc=true'] : []
  foreach suffix, flags : formats
    images += custom_target(input: name + '.cu', output: name + '.' + suffix,
      command: [nvcc, flags, relocatable, '-Werror=all-warnings', '@INPUT@', '-o', '@OUTPUT@'], build_by_default: true)
    image_named += {name + '.' + suffix: images[-1]}
  endforeach
endforeach

# For the tests of images that do not fit the device.
foreign_code = '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture == '75' ? '90' : '75')
foreach suffix : ['cubin', 'fatbin']
  images += custom_target(input: 'vector_add.cu', output: 'foreign.' + suffix,
    command: [nvcc, '-' + suffix, foreign_code, '@INPUT@', '-o', '@OUTPUT@'], build_by_default: true)
endforeach

ptx_dir = meson.current_build_dir()
image_args = ['-DPTX_DIR="@0@/"'.format(ptx_dir)]
