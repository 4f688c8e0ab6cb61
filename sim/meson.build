# libcuda.so.1 is built in this folder, and installed in one of its own, where only gpuc-sim looks for it.
sim_include = include_directories('.')
sim_install_dir = get_option('libdir') / 'gpuc-sim'
math = cc.find_library('m')

engine_sources = files(
  'engine/access.c', 'engine/cluster.c', 'engine/global_race.c', 'engine/grid.c', 'engine/heap.c', 'engine/kernel.c',
  'engine/knowledge.c', 'engine/order.c', 'engine/race.c',
  'engine/report.c', 'engine/transfer.c', 'engine/warp.c',
  'isa/async_copy.c', 'isa/atomic.c', 'isa/barrier.c', 'isa/bits.c', 'isa/builtins.c', 'isa/collective.c', 'isa/compare.c',
  'isa/control.c', 'isa/convert.c', 'isa/float.c', 'isa/floats.c', 'isa/integer.c', 'isa/isa.c', 'isa/mbarrier.c',
  'isa/matrix.c', 'isa/memory.c', 'isa/move.c', 'isa/sampler.c', 'isa/targets.c', 'isa/tensor_copy.c', 'isa/texture.c', 'isa/video.c',
  'isa/wgmma.c', 'isa/wmma.c',
  'ptx/expression.c', 'ptx/forms.c', 'ptx/instruction.c', 'ptx/lexer.c', 'ptx/link.c', 'ptx/names.c',
  'ptx/operands.c', 'ptx/parser.c', 'ptx/registers.c', 'ptx/storage.c', 'ptx/types.c', 'ptx/variables.c',
  'vector/choose.c',
)
# Each instruction rounds exactly as it says, whatever flags the build was given.
engine_args = cc.get_supported_arguments('-fno-fast-math', '-ffp-contract=off', '-frounding-math', '-fno-math-errno',
  '-fno-strict-aliasing')

# On x86-64 these are built a second time, and vector/choose.c picks one when it is loaded.
vector_sources = files('vector/collective.c', 'vector/compare.c', 'vector/convert.c', 'vector/float.c',
  'vector/integer.c', 'vector/memory.c', 'vector/product.c', 'vector/run.c')
vector_args = cc.get_supported_arguments('-fno-fast-math', '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math',
  '-fno-strict-aliasing', '-Wno-missing-field-initializers')
vector_options = get_option('optimization') == '2' ? ['optimization=3'] : []
vector_builds = {'portable': []}
if cpu == 'x86_64'
  vector_builds += {'avx2': ['-DFOR_AVX2', '-mavx2', '-mfma', '-mf16c', '-mbmi', '-mbmi2', '-mpopcnt',
    '-mtune=skylake-avx512']} # which copies 32 bytes at once: a load of two narrower stores stalls
endif
vector_units = []
foreach name, flags : vector_builds
  vector_units += static_library('ptx_' + name, vector_sources, c_args: [vector_args, flags],
    override_options: vector_options + ['b_lto=false'], gnu_symbol_visibility: 'hidden', pic: true)
endforeach

engine = static_library('ptx_engine', engine_sources, c_args: engine_args, gnu_symbol_visibility: 'hidden', pic: true,
  link_whole: vector_units,
  dependencies: [system_deps, math])

sim_symbols = custom_target(output: ['symbols.h', 'symbols.c'],
  command: [find_program('driver/symbols.py'), cuda_args[1], '@OUTPUT@'])

sim = shared_library('cuda', sim_symbols,
  'driver/allocate.c', 'driver/arena.c', 'driver/array.c', 'driver/branch.c', 'driver/capability.c', 'driver/capture.c', 'driver/context.c',
  'driver/control.c', 'driver/copy.c', 'driver/device.c', 'driver/egl_stream.c', 'driver/entry.c', 'driver/event.c',
  'driver/exec.c', 'driver/execute.c', 'driver/external.c', 'driver/file.c', 'driver/function.c', 'driver/graph.c',
  'driver/graph_memory.c', 'driver/graph_query.c', 'driver/graph_race.c', 'driver/graphics.c', 'driver/green.c',
  'driver/host_call.c', 'driver/image.c', 'driver/launch.c', 'driver/link.c', 'driver/managed.c', 'driver/module.c', 'driver/object.c',
  'driver/pointer.c', 'driver/pool.c', 'driver/queue.c', 'driver/region.c', 'driver/region_tree.c', 'driver/running.c', 'driver/semaphore.c', 'driver/settings.c',
  'driver/shorthand.c', 'driver/stream.c', 'driver/tensor_map.c', 'driver/texture.c', 'driver/vmm.c', 'driver/words.c',
  c_args: cuda_args,
  include_directories: private_include,
  link_with: engine,
  link_args: '-Wl,-Bsymbolic-functions',
  dependencies: [system_deps, lz4, zstd],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_lto=false'], # symbols.c declares the calls with another type
  soversion: 1,
  install: install_simulator,
  install_dir: sim_install_dir,
)

# From the installed command to the installed driver.
to_prefix = []
foreach part : get_option('bindir').split('/')
  to_prefix += '..'
endforeach
if fs.is_absolute(get_option('bindir')) or fs.is_absolute(sim_install_dir)
  installed_folder = get_option('prefix') / sim_install_dir
else
  installed_folder = '/'.join(to_prefix) / sim_install_dir
endif

sim_command = executable('gpuc-sim', 'cli/main.c', 'driver/capability.c', 'driver/settings.c',
  c_args: ['-DINSTALLED_FOLDER="@0@"'.format(installed_folder),
    '-DPROJECT_VERSION="@0@"'.format(meson.project_version())],
  install: install_simulator,
)
meson.override_find_program('gpuc-sim', sim_command)
sim_dir = meson.current_build_dir()

# A parent project's tests find gpuc-sim by name, and `meson test` would not build it for them.
for_parent = install_simulator ? custom_target(output: 'ready.h', command: ['touch', '@OUTPUT@'], depends: [sim, sim_command]) : []

if build_tests
  sim_nccl = shared_library('nccl', 'nccl/nccl.c', '../tests/support/raw.c',
    include_directories: ['..', '../tests', private_include, public_include],
    c_args: cuda_args,
    dependencies: [system_deps, cc.find_library('rt')],
    soversion: 2,
  )

  # Tests depend on this and not on the library itself, whose folder Meson would put on their library path.
  sim_built = custom_target(output: 'built', command: ['touch', '@OUTPUT@'], depends: [sim, sim_command, sim_nccl])
endif
